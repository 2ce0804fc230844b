"""Generated literals of Python, JSON, YAML and TOML, loaded by the real parsers before and after `vocabaudit fix`."""

import ast
import json
import random
import subprocess
import sys
import tomllib
import warnings

import pytest
import yaml
from literals import read_values
from test_fix_javascript import TOOLS

from vocabaudit.syntax import language_for, parse
from vocabaudit.tokenizer import catalog

pytestmark = [pytest.mark.live, pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])]

COUNT = 300
MARKERS = ["</think>", "<|im_end|>", '<|"|>', "〈|EOS|〉", "<｜User｜>", "[INST]", "/nothink"]
MODELS = [f"--model={name}" for name in catalog.names()]
FILLERS = ["a", "f0", " ", "  ", "\t", "é", "😀", "'", "''", '"', "\\", "\\\\", "\\n", '\\"', "#", "\\u00e9", "\n"]
PYTHON_FILLERS = [*FILLERS, "\\x41", "\\101", "\\N{BULLET}", "\\\n", "{{", "}}", "\\'", "\\xc3\\xa9"]


def content(rng, fillers):
    parts = rng.choices(fillers, k=rng.randrange(6)) + rng.choices(MARKERS, k=rng.randint(1, 2))
    rng.shuffle(parts)
    return "".join(parts)


def python_entry(rng, number):
    prefix = rng.choice(["", "u", "r", "R", "b", "rb", "f", "rf"])
    quote = rng.choice(["'", '"', "'''", '"""'])
    text = f"k{number} = {prefix}{quote}{content(rng, PYTHON_FILLERS)}{quote}\n"
    is_one_literal = len(parse(".py", text).nodes(("string",))) == 1  # a quote of the content may end it early
    return text if is_one_literal else python_entry(rng, number)


def python_place(rng, number):
    marker = rng.choice([marker for marker in MARKERS if '"' not in marker])
    place = rng.choice(
        [
            """K = f"{len('a@b')} @ {1:>{2}}\"""",
            """K = f'''{f"{'@'}@"}'''""",
            "K = f\"{__import__('datetime').date.min:%d@}\"",
            'K = ("a@" "@" + "@").upper()',
            'K = r"\\d@" r"@\\s"',
            'K = rf"\\d{1}@\\{2}"',
            'def f():\n    r"""Matches \\s.\n\n    >>> "@"\n    """\nK = f.__doc__',
            'match "@":\n    case "@" | ["@"]:\n        K = 1',
            'def f(x: list["@"]): ...\nK = f.__annotations__["x"]',
        ]
    )
    return place.replace("K", f"k{number}").replace("@", marker) + "\n"


def load_python(text):
    names = {}
    with warnings.catch_warnings(action="ignore"):
        exec(ast.unparse(ast.parse(text)), names)
    return {name: value for name, value in names.items() if name.startswith("k")}


def json_entry(rng, number):
    fillers = [*FILLERS, "\\/", "\\ud83d\\ude00"]
    return f'{{"k{number}{content(rng, fillers)}": "{content(rng, fillers)}"}}\n'


def load_json_lines(text):
    return {key: value for line in text.splitlines() for key, value in json.loads(line).items()}


def toml_entry(rng, number):
    quote = rng.choice(["'", '"', "'''", '"""'])
    key_quote = rng.choice("'\"")
    key = rng.choice([f"k{number}", f"{key_quote}k{number}{content(rng, FILLERS)}{key_quote}"])
    text = content(rng, [*FILLERS, "\\ \n  ", '""', '"""', "\n"])
    return f"{key} = {quote}{text}{quote}\n"


def yaml_entry(rng, number):
    quote = rng.choice(["", "'", '"'])
    key = rng.choice([f"k{number}", f"{quote}k{number}{rng.choice(MARKERS)}{quote}"])
    properties = rng.choice(["", "", "!!str ", f"&a{number} "])
    text = content(rng, [*FILLERS, "\n", "\n", "\n\n", "\\\n", "\\ ", "\\x41"]).replace("\n", "\n    ")
    header = rng.choice("|>") + rng.choice(["", "-", "+", "2", "2-"]) + rng.choice(["", "", " # note"])
    block = f"{header}\n    {text}" + rng.choice(["", "\n"])
    flow = quote + text + quote
    value = rng.choice([" @" + flow, f" [@{flow}]", " @" + block, "\n  - @" + block])
    return f"{key}:{value.replace('@', properties)}\n"


def program(entry, load, suffix, line_end):
    """Random entries, of which those are kept that both the real parser and the grammar take."""
    rng = random.Random(0)
    entries = []
    while len(entries) < COUNT:
        text = entry(rng, len(entries)).replace("\n", line_end)
        try:
            load(text)
        except (SyntaxError, NameError, ValueError, yaml.YAMLError):
            continue
        if not parse(suffix, text).root.has_error:
            entries.append(text)
    return "".join(entries)


def fix(path):
    command = [sys.executable, "-m", "vocabaudit", "fix", *MODELS, str(path)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return path.read_bytes().decode()


def count_markers(text):
    return sum(text.count(marker) for marker in MARKERS)


def strings_in(loaded):
    if isinstance(loaded, dict):
        return strings_in([*loaded, *loaded.values()])
    if isinstance(loaded, list):
        return {string for item in loaded for string in strings_in(item)}
    return {loaded.decode(errors="surrogateescape") if isinstance(loaded, bytes) else loaded}


@pytest.mark.parametrize(
    ("suffix", "entry", "load"),
    [
        (".py", python_entry, load_python),
        (".jsonl", json_entry, load_json_lines),
        (".toml", toml_entry, tomllib.loads),
        (".yaml", yaml_entry, yaml.safe_load),
    ],
)
def test_values_stay_and_equal_ours(tmp_path, line_end, suffix, entry, load):
    before = program(entry, load, suffix, line_end)
    path = tmp_path / f"sample{suffix}"
    path.write_bytes(before.encode())
    after = fix(path)

    assert load(after) == load(before)
    assert count_markers(after) <= count_markers(before) / 10
    assert fix(path) == after
    assert "\n" not in after.replace(line_end, "")
    expected = {string for string in strings_in(load(before)) if isinstance(string, str) and count_markers(string)}
    for text in (before, after):
        assert expected <= {value.text for value in read_values(language_for(suffix), parse(suffix, text))}


def ruff_format(path):
    subprocess.run([sys.executable, "-m", "ruff", "format", "--isolated", "--line-length=200", path], check=True)
    return path.read_bytes().decode()


@pytest.mark.parametrize("entry", [python_entry, python_place])
def test_ruff_leaves_the_fixes_alone(tmp_path, line_end, entry):
    path = tmp_path / "sample.py"
    path.write_bytes(program(entry, load_python, ".py", line_end).encode())
    before = ruff_format(path)
    after = fix(path)

    assert load_python(after) == load_python(before)
    assert count_markers(after) == 0
    assert ruff_format(path) == after


def test_prettier_leaves_the_fixes_in_yaml_alone(tmp_path, line_end):
    path = tmp_path / "sample.yaml"
    scalars = ["a @", "'@ a'", '"@"', "[a@]", "|\n  @\n", "|-\n  a\n   @\n  b", "\n  - |\n    @\n    b"]
    text = "".join(f"k{number}: {scalar}\n" for number, scalar in enumerate(scalars)).replace("@", "</think>")
    path.write_bytes(text.replace("\n", line_end).encode())
    prettier = [TOOLS / "prettier", "--no-config", "--end-of-line=auto", "--write", path.name]
    subprocess.run(prettier, cwd=tmp_path, check=True)
    after = fix(path)
    subprocess.run(prettier, cwd=tmp_path, check=True)

    assert count_markers(after) == 0
    assert path.read_bytes().decode() == after
