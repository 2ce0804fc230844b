"""Generated literals of C, C++, Java and C# give the same bytes before and after `fix`, by the real compilers.

Each program prints one line for each string after the comment START: an encoding, and the string's bytes in hex.
"""

import json
import os
import random
import subprocess
from functools import partial
from pathlib import Path

import pytest
from builders import cli
from literals import read_values
from programs import CACHE

from vocabaudit.syntax import language_for, parse

pytestmark = pytest.mark.live

MODELS = [f"--model={name}" for name in ("qwen3", "gemma4", "deepseek-v3", "mistral-v3", "glm-4.5", "laguna")]
MARKERS = ["</think>", "<eos>", "<bos>", "<｜User｜>", "〈|EOS|〉", "[INST]", "/nothink", "▁", '<|"|>']
WORDS = ["a", "3c", "7", " ", "é", "🙂", "%s", "//", "/*", "'", "(", "u003c"]
COUNT = 200
DOTNET = CACHE / "dotnet-sdk/lib/dotnet"
CLANG_FORMAT = CACHE / "clang-format/bin/clang-format"


def run(*command):
    environment = os.environ | {"DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
    done = subprocess.run(command, capture_output=True, env=environment, check=False)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")[:3000]
    return done.stdout.decode()


def body(rng, extras, quote):
    """One to three markers among words and `extras`. `quote` is how a double quote is written in a marker."""
    parts = [marker.replace('"', quote) for marker in rng.choices(MARKERS, k=rng.randint(1, 3))]
    parts += rng.choices(WORDS, k=rng.randint(0, 3)) + rng.choices(extras, k=rng.randint(0, 4))
    rng.shuffle(parts)
    return "".join(parts)


C_HARNESS = r"""#include <stdio.h>
static void show(const void *string, size_t size, size_t width) {
  printf("%s ", width == 1 ? "utf-8" : width == 2 ? "utf-16" : "utf-32");
  for (size_t i = 0; i < size - width; i++) printf("%02x", ((const unsigned char *)string)[i]);
  puts("");
}
#define SHOW(string) show(string, sizeof(string), sizeof(*(string)))
#define SPELLING(tokens) #tokens
int main(void) {
// START
"""
C_ESCAPES = [r"\\", r"\"", r"\n", r"\?", r"\a", r"\074", r"\0z", r"\x3cz", r"\x0003c/", r"\u2581", r"\U0001F642"]


def c_program(rng, has_raw_strings=False):
    def literal(prefix):
        if has_raw_strings and rng.random() < 0.5:
            delimiter = rng.choice(["", "x", "end"])
            extras = ["\\", r"\x3c", "\n", '"', "??/", ') "'] + ([')"'] if delimiter else [])
            return f'{prefix}R"{delimiter}({body(rng, extras, chr(34))}){delimiter}"'
        return plain(prefix)

    def plain(prefix):
        in_bytes = [r"\xe2\x96\201"] if prefix in ("", "u8") else [r"\x2581z"]
        return prefix + '"' + body(rng, C_ESCAPES + in_bytes + ["\\\n"], r"\"") + '"'

    lines = []
    for number in range(COUNT):
        prefix = rng.choice(["", "", "u8", "L", "u", "U"])
        lines.append(
            rng.choice(
                [
                    f"SHOW({literal(prefix)});",
                    f"SHOW({literal(prefix)} /* and */ {literal(prefix)});",
                    f"#define TEXT_{number} {plain(prefix)}\nSHOW(TEXT_{number});",
                ]
            )
        )
    return C_HARNESS + "\n".join(lines) + "\n}\n"


def run_c(path):
    compiler = ["gcc", "-std=c11"] if path.suffix == ".c" else ["g++", "-std=c++20"]
    run(*compiler, "-pedantic-errors", "-o", "program", path)
    return run("./program")


JAVA_HARNESS = """import java.lang.annotation.*;
class Main {
  @Retention(RetentionPolicy.RUNTIME) @interface Note { String value(); }
  static String last;
  static void show(String text) {
    last = text;
    byte[] bytes = text.getBytes(java.nio.charset.StandardCharsets.UTF_8);
    System.out.println("utf-8 " + java.util.HexFormat.of().formatHex(bytes));
  }
  public static void main(String[] arguments) {
// START
"""
JAVA_ESCAPES = [
    r"\\",
    r"\\\\",
    r"\"",
    r"\n",
    r"\s",
    r"\74z",
    r"\377",
    r"\u003c",
    r"\ud83d\ude42",
    r"\\u003c",
    r"\uu003c",
]
JAVA_PLACES = [
    "show(X);",
    "show(X.intern());",
    "show(X); switch (last) { case X: show(last); }",
    "{ @Note(X) class Noted {} show(Noted.class.getAnnotation(Note.class).value()); }",
]


def java_program(rng):
    def literal():
        if rng.random() < 0.5:
            return '"' + body(rng, JAVA_ESCAPES, r"\"") + '"'
        text = body(rng, [*JAVA_ESCAPES, "\n", "\n    ", " \t\n\n   ", "\\\n  ", '"" ', r"\u000a   ", r"\u0020"], '"')
        endings = ["", "\n", "\n  ", "\n      "]
        return '"""\n   ' + text + rng.choice(endings) + '"""'

    lines = [rng.choice(JAVA_PLACES).replace("X", literal()) for _ in range(COUNT)]
    return JAVA_HARNESS + "\n".join(lines) + "\nshow(String.valueOf('▁'));\n}}\n"


def run_java(path):
    run("javac", "-J-XX:TieredStopAtLevel=1", "-encoding", "UTF-8", "-d", "classes", path)
    return run("java", "-cp", "classes", "Main")


CSHARP_HARNESS = """using System;
using System.Reflection;
class Note : Attribute { public string Text; public Note(string text) { Text = text; } }
class Program {
  static string last;
  static char hole = (char)0xFFFC;
  static void Bytes(ReadOnlySpan<byte> bytes, int more = 0) {
    Console.WriteLine($"utf-8 {Convert.ToHexString(bytes)} {more}");
  }
  static void Show(string text, int more = 0) { last = text; Bytes(System.Text.Encoding.UTF8.GetBytes(text), more); }
  static void Format(FormattableString text) { Show(text.ToString(), text.Format.Length); }
  static void Noted(Action action) { Show(action.Method.GetCustomAttribute<Note>().Text); }
  static void Main() {
// START
"""
CSHARP_ESCAPES = [r"\\", r"\"", r"\n", r"\0", r"\x3c", r"\x3", r"\x2581", r"\u003c", r"\U0001F642", r"\ud83d\ude42"]
CSHARP_PLACES = [
    "Show(X);",
    "Show(X.Insert(0, hole.ToString()).Substring(1));",
    "{ const string constant = X; Show(constant); }",
    "Show(X); switch (last) { case X: Show(last); break; }",
    "Show(X); if (last is null or X) Show(last);",
    "Show(X); Show(last switch { X => last, _ => null });",
    "{ [Note(X)] void Local() {} Noted(Local); }",
    "Bytes(Xu8);",
]
CSHARP_INTERPOLATED_PLACES = ["Show(X);", "Format(X);", "{ var text = X; Show(text); }", "{ string s = X; Show(s); }"]


def csharp_program(rng):
    def literal(dollars):
        holes = ["{hole}", "{hole,1:N}", "{{", "}}"] if dollars else ["{", "}"]
        kind = rng.choice(["ordinary", "verbatim", "raw", "raw lines"])
        if kind == "ordinary":
            return f'{dollars}"' + body(rng, CSHARP_ESCAPES + holes, r"\"") + '"'
        if kind == "verbatim":
            return rng.choice([f'{dollars}@"', f'@{dollars}"']) + body(rng, ["\\", '""', "\n ", *holes], '""') + '"'
        extras = ["\\", ' "" ', "{ ", " }"] + (["{{hole}} ", "{{{hole,1:N}}} "] if dollars else [])
        if kind == "raw":
            return f'{dollars * 2}"""' + body(rng, extras, '"') + '"""'
        text = body(rng, [*extras, "\n  ", "\n\n    ", "\n \n  ", "\n     \n  "], '"')
        return f'{dollars * 2}"""\n  {text}\n  """'

    lines = [rng.choice(CSHARP_PLACES).replace("X", literal("")) for _ in range(COUNT)]
    lines += [rng.choice(CSHARP_INTERPOLATED_PLACES).replace("X", literal("$")) for _ in range(COUNT // 2)]
    return CSHARP_HARNESS + "\n".join(lines) + "\nShow('▁'.ToString());\n}}\n"


def run_csharp(path):
    (compiler,) = DOTNET.glob("sdk/*/Roslyn/bincore/csc.dll")
    (runtime,) = DOTNET.glob("shared/Microsoft.NETCore.App/*")
    libraries = [f"-r:{runtime}/System.{name}.dll" for name in ("Private.CoreLib", "Runtime", "Console")]
    run(DOTNET / "dotnet", compiler, "-nologo", "-warn:0", "-out:program.dll", *libraries, path)
    framework = {"name": "Microsoft.NETCore.App", "version": runtime.name}
    Path("program.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {"framework": framework}}))
    return run(DOTNET / "dotnet", "program.dll")


def values(suffix, text):
    source, start = parse(suffix, text), text.index("START")
    assert not source.root.has_error
    return [value for value in read_values(language_for(suffix), source) if value.literals[0].start > start]


def spellings(suffix, text):
    return [[text[literal.start : literal.end] for literal in value.literals] for value in values(suffix, text)]


def printed(output):
    rows = [line.split() for line in output.splitlines()]
    return [bytes.fromhex(row[1]).decode(row[0]) for row in rows]


def count_markers(text):
    return sum(text.count(marker) for marker in MARKERS)


PROGRAMS = {
    "main.c": (c_program, run_c),
    "main.cpp": (partial(c_program, has_raw_strings=True), run_c),
    "Main.java": (java_program, run_java),
    "Program.cs": (csharp_program, run_csharp),
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_fixed_program_has_the_same_strings(name, line_end, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generate, execute = PROGRAMS[name]
    path = Path(name)
    before = generate(random.Random(name + line_end)).replace("\n", line_end)
    path.write_bytes(before.encode())
    output = execute(path)
    assert [value.text for value in values(path.suffix, before)] == printed(output)

    result = cli("fix", name, *MODELS)
    assert result.exit_code == 0, result.output
    after = path.read_bytes().decode()
    assert "could not be shown" not in result.output
    assert count_markers(after) < count_markers(before) / 10, result.output
    assert execute(path) == output
    assert [value.text for value in values(path.suffix, after)] == printed(output)
    assert cli("fix", name, "--check", *MODELS).exit_code == 0

    # It may move a literal to another line, but must not join or respell it.
    if path.suffix != ".cs":  # it does not know C#'s raw strings
        style = "--style={ColumnLimit: 0}"
        assert spellings(path.suffix, run(CLANG_FORMAT, style, path)) == spellings(path.suffix, after)


def test_a_macro_that_quotes_its_argument_prints_the_same(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = Path("main.c")
    path.write_text(C_HARNESS + 'SHOW(SPELLING("<eos>"));\nSHOW("<eos>");\n}\n')
    assert cli("fix", str(path), *MODELS).exit_code == 0
    assert path.read_text().count("<eos>") == 1
    assert printed(run_c(path)) == ['"<eos>"', "<eos>"]
