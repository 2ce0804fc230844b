"""Generated literals give the same bytes before and after `fix`, by the word of Go and of rustc."""

import os
import random
import subprocess
import sys

import pytest
from literals import read_values
from programs import CACHE

from vocabaudit.syntax import language_for, parse

pytestmark = pytest.mark.live

GO_TOOLS = CACHE / "go/bin"
MARKERS = ["</think>", "<think>", "<|im_end|>", '<|"|>', "<｜User｜>", "〈|EOS|〉", "[INST]", "/nothink"]
MODELS = ["qwen3", "gemma4", "deepseek-v3", "laguna", "mistral-v3", "glm-4.5"]
FIRST_WITH_C_STRINGS = (1, 77)  # Debian 12 has an older rustc
TEXT = ["a", "0", "f", " ", "  ", "é", "🤖", "'", "{", "}", "#", "//", "/*", "%s"]
RAW_TEXT = ["\\", '"', r"\x3c", r"\n", "\n", "\n  "]
GO_ESCAPES = r"\a \b \f \n \r \t \v \\ \" \x3c \xff \342\226\201 \000 \u00e9 \U0001F916 ` \x3c/think>".split()
RUST_ESCAPES = [*r"\n \r \t \\ \" \' \x3c \x3c/think>".split(), "\n", "\\\n  \n\t"]
UNICODE_ESCAPES = [r"\u{e9}", r"\u{01F916}"]

# Each place prints one line: the bytes of the literal that stands for `@`.
GO_PLACES = [
    "show(@)",
    "second(0, @)",
    "second(0, (@))",
    "second(0, same(@))",
    "show(same(@))",
    "show(empty + @)",
    "second(0, @+empty)",
    "show(@[0:])",
    "second(0, @[:])",
    "show([]string{@}[0])",
    "show(string([]byte(@)))",
    "show(string(append([]byte{}, @...)))",
    "second(0, func() string { return @ }())",
    "const c = @\nshow(c)",
    "a, b := 0, @\nsecond(a, b)",
    "for key := range map[string]int{@: 1} {\nshow(key)\n}",
    "show(keys{}.get(@))",
    "show(string(reflect.TypeOf(struct {\nA int @\n}{}).Field(0).Tag))",
]
# These print something else that depends on the literal.
GO_OTHER_PLACES = [
    "fmt.Println(@[1], len([len(@)]int{}))",
    "fmt.Println(@ == @)",
    "if s := @; s != empty && s == @ {\nshow(s)\n}",
    "switch same(@) {\ncase @:\nshow(empty)\n}",
    "m := map[string]int{}\nm[@]++\nfmt.Println(m[@], 1+2*len(@))",
    "fmt.Println(-len(@) + 1)",
]
GO_PROGRAM = """package main

import (
"fmt"
"reflect"
)

type keys struct{}

var empty string

func (keys) get(s string) string { return s }
func same(s string) string { return s }
func show(s string) { fmt.Printf("%x\\n", s) }
func second(_ int, s string) { show(s) }

func main() {
@
}
"""
RUST_PLACES = {
    "": [
        "show(@.as_bytes());",
        "const C: &str = @; show(C.as_bytes());",
        "show(concat!(@).as_bytes());",
        "show(vec![@][0].as_bytes());",
        "show(@[..].as_bytes());",
        "macro_rules! m { () => { @ }; } show(m!().as_bytes());",
    ],
    "b": ["show(@);"],
    "c": ["show(@.to_bytes());"],
}
RUST_OTHER_PLACES = [
    "match @ { @ => show(&[1]), _ => show(&[0]) }",
    "assert_eq!(@, @); show(&[matches!(@, @) as u8]);",
    "#[doc = @] struct A; show(&[]);",
]
# Each of these sees the spelling, and so keeps its one marker.
RUST_REFUSED = [
    'show(stringify!("</think>").as_bytes());',
    'show(format!("{}", stringify!(f(r"</think>"))).as_bytes());',
    'macro_rules! spelling { ($a:expr) => { stringify!($a) }; } show(spelling!("</think>").as_bytes());',
    'macro_rules! n { ("</think>") => { 1 }; ($a:tt) => { 2 }; } show(&[n!("\\x3c/think>")]);',
    'let e = std::panic::catch_unwind(|| assert!("</think>".is_empty())).unwrap_err();'
    "show(e.downcast_ref::<&str>().unwrap().as_bytes());",
]
RUST_PROGRAM = """#![allow(warnings)]
fn show(bytes: &[u8]) {
    for byte in bytes { print!("{byte:02x}"); }
    println!();
}
fn main() {
@
}
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def rustc_version():
    major, minor, *_ = run("rustc", "--version").split()[1].split(".")
    return int(major), int(minor)


def content(chance, fillers, markers):
    parts = chance.choices(fillers, k=chance.randint(0, 4)) + chance.choices(markers, k=chance.randint(1, 3))
    chance.shuffle(parts)
    return "".join(parts)


def go_literal(chance):
    if chance.random() < 0.7:
        return "`" + content(chance, TEXT + RAW_TEXT * 3, MARKERS) + "`"
    return '"' + content(chance, TEXT + GO_ESCAPES, [marker.replace('"', r"\"") for marker in MARKERS]) + '"'


def rust_literal(chance, prefix):
    is_raw = chance.random() < 0.5
    markers = MARKERS if is_raw else [marker.replace('"', r"\"") for marker in MARKERS]
    escapes = {"": UNICODE_ESCAPES, "b": [r"\xff", r"\0"], "c": [r"\xff", *UNICODE_ESCAPES]}[prefix]
    fillers = TEXT + (RAW_TEXT if is_raw else RUST_ESCAPES + escapes)
    if prefix == "b":
        fillers, markers = ([part for part in parts if part.isascii()] for parts in (fillers, markers))
    text = content(chance, fillers, markers)
    if not is_raw:
        return f'{prefix}"{text}"'
    hashes = "#" * (text.count("#") + ('"' in text))
    return f'{prefix}r{hashes}"{text}"{hashes}'


def our_bytes(suffix, literal):
    text = f"package p\nvar _ = {literal}\n" if suffix == ".go" else f"const A: T = {literal};"
    (value,) = read_values(language_for(suffix), parse(suffix, text))
    return value.text.encode(errors="surrogateescape").hex()


def rust_spellings(text):
    source = parse(".rs", text)
    return [source.text_of(node) for node in source.nodes(language_for(".rs").literal_types)]


def program(template, statements):
    return template.replace("@", "\n".join(f"{{\n{statement}\n}}" for statement in statements))


def fix(path):
    """Gives the markers that are left."""
    command = [sys.executable, "-m", "vocabaudit", "fix", path, *(f"--model={model}" for model in MODELS)]
    run(*command)
    fixed = path.read_bytes()
    run(*command)
    assert path.read_bytes() == fixed
    return [marker for marker in MARKERS for _ in range(fixed.count(marker.encode()))]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["LF", "CRLF"])
def test_go(tmp_path, line_end):
    chance = random.Random(len(line_end))
    shown = [(place, go_literal(chance)) for place in GO_PLACES * 20]
    others = [(place, go_literal(chance)) for place in GO_OTHER_PLACES * 10]
    text = program(GO_PROGRAM, [place.replace("@", literal) for place, literal in shown + others])
    path = tmp_path / "main.go"
    path.write_text(run(GO_TOOLS / "gofmt", input=text), newline=line_end)
    offline = {
        "CGO_ENABLED": "0",
        "GOPROXY": "off",
        "GOTOOLCHAIN": "local",
        "GOCACHE": str(CACHE.resolve() / "go-build"),
    }

    before = run(GO_TOOLS / "go", "run", path, env=os.environ | offline)
    assert before.splitlines()[: len(shown)] == [our_bytes(".go", text.replace("\n", line_end)) for _, text in shown]
    assert fix(path) == []
    assert run(GO_TOOLS / "go", "run", path, env=os.environ | offline) == before
    assert run(GO_TOOLS / "gofmt", path) == path.read_text()


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["LF", "CRLF"])
def test_rust(tmp_path, line_end):
    chance = random.Random(len(line_end))
    shown = [(place, rust_literal(chance, "")) for place in RUST_PLACES[""] * 25]
    prefixes = "bc" if rustc_version() >= FIRST_WITH_C_STRINGS else "b"
    shown += [(RUST_PLACES[prefix][0], rust_literal(chance, prefix)) for prefix in prefixes * 50]
    others = [(place, rust_literal(chance, "")) for place in RUST_OTHER_PLACES * 10]
    others += [
        ("let x = 1; show(format!(@, 2).as_bytes());", f'{prefix}"{{{{{marker}{{x:<3}}{marker}{{}}}}}}"')
        for prefix in ("", "r")
        for marker in MARKERS
        if '"' not in marker
    ]
    text = program(RUST_PROGRAM, [place.replace("@", literal) for place, literal in shown + others] + RUST_REFUSED)
    rustfmt = ["rustfmt", "--edition=2021"]
    path = tmp_path / "main.rs"
    path.write_text(run(*rustfmt, input=text), newline=line_end)

    def output():
        run("rustc", "--edition=2021", path, "-o", tmp_path / "main")
        return run(tmp_path / "main")

    before = output()
    assert before.splitlines()[: len(shown)] == [our_bytes(".rs", text.replace("\n", line_end)) for _, text in shown]
    assert fix(path) == ["</think>"] * len(RUST_REFUSED)
    assert output() == before
    # An escape makes a line longer, so rustfmt may wrap the code around it.
    assert rust_spellings(run(*rustfmt, input=path.read_text())) == rust_spellings(path.read_text())
