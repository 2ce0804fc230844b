"""Generated literals give Node and tsc the same values before and after `fix`, and prettier leaves the fixes alone."""

import json
import random
import re
import subprocess
import sys

import pytest
from literals import read_values
from programs import CACHE

from vocabaudit.syntax import language_for, parse
from vocabaudit.syntax.language import HOLE

pytestmark = pytest.mark.live

TOOLS = CACHE / "typescript-5.9.3-prettier-3.10.3/node_modules/.bin"
MODELS = ["qwen3", "gemma4", "deepseek-v3", "mistral", "glm-4.6"]
MARKERS = ["</think>", "<|im_end|>", '<|"|>', "<｜User｜>", "[INST]", "/nothink"]
ESCAPES = [r"\n", r"\\", r"\0 ", r"\x3c/think>", r"\u003c", r"\u{1F600}", r"\ud83d\ude00", r"\ud800 ", r"\q", "\\\n"]
ENTITIES = ["&lt;", "&#x1F600;", "&#91;INST]", "&nbsp;", "&apos;", "&nope;", r"\x3c", "\\"]
WORDS = ["a", " ", "é", "😀", "$ ", "7"]
ROUNDS = 30


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def fix(folder):
    run(sys.executable, "-m", "vocabaudit", "fix", ".", *(f"--model={model}" for model in MODELS), cwd=folder)


def filling(rng, extras, without=""):
    markers = [marker for marker in MARKERS if not set(marker) & set(without)]
    parts = rng.choices(markers, k=rng.randint(1, 3)) + rng.choices(WORDS + extras, k=rng.randint(0, 5))
    rng.shuffle(parts)
    return "".join(parts)


def script_expressions(rng):
    """Each has one string, and gives that string's value."""
    double = filling(rng, [*ESCAPES, r"\"", r"\/nothink"], without='"')
    single = filling(rng, [*ESCAPES, r"\'", r"\[INST]"])
    template = filling(rng, [*ESCAPES, "\n", r"\`", r"\${", "${hole}", '${"</think>"}'])
    raw = filling(rng, [r"\d", r"\\", r"\x3c", r"\[INST]", "\n", "${hole}"])
    return [
        f'"{double}"',
        f"'{single}'",
        f"`{template}`",
        f"String.raw`{raw}`",
        f"('{single}' + `{template}`).slice(0)",
        f"Object.keys({{ '{single}': 1 }})[0]",
        f"first`${{`{template}`}}`.slice(0)",
    ]


def jsx_expressions(rng):
    attribute = filling(rng, [*ENTITIES, "& "])  # in text, the grammar cannot parse a bare `&`
    text = filling(rng, [*ENTITIES, "\n   ", "  \n"], without="<>")
    return [f"<b title='{attribute}' />", f"<b>{text}</b>"]


def program(expressions, declarations, typed):
    rest = ": any[]" if typed else ""
    return "\n".join(
        [
            "const hole = String.fromCharCode(0xfffc);",
            f"const first = (...all{rest}) => all[1];",
            f"const h = (...all{rest}) => all[2] ?? all[1].title;",
            *declarations,
            "console.log(JSON.stringify([",
            *(f"{expression}," for expression in expressions),
            "]));\n",
        ]
    )


def typed_declarations(rng, number):
    """tsc refuses these unless each type still equals a string that is spelt with no marker."""
    text = filling(rng, [])
    unmarked = "'" + "".join(f"\\u{{{ord(character):x}}}" for character in text) + "'"
    return [
        f"const a{number}: '{text}' = {unmarked};",
        f"const b{number}: `{text}` = {unmarked};",
        f"const c{number}: `{text}${{string}}` = {unmarked};",
        f"const i{number}: {unmarked} extends `${{infer Rest}}{text}` ? Rest : never = '';",
        f"const enum D{number} {{ '{text}' = '{text}' }}",
        f"const d{number}: `${{D{number}}}` = D{number}[{unmarked}];",
    ]


def own_values(path):
    """Those of the printed list, without the text of the tag `first`, which is one hole."""
    text = path.read_bytes().decode()
    values = read_values(language_for(path.suffix), parse(path.suffix, text))
    start = text.index("console.log")
    return [value.text for value in values if value.literals[0].start > start and value.text != HOLE]


def printed(path):
    if path.suffix == ".tsx":
        options = ["--jsx", "react", "--jsxFactory", "h", "--target", "es2020", "--skipLibCheck", "--outDir", "../out"]
        run(TOOLS / "tsc", *options, path.name, cwd=path.parent)
        path = path.parent.parent / "out" / f"{path.stem}.js"
    return json.loads(run("node", path, cwd=path.parent))


def markers_in(path):
    return [marker for marker in MARKERS if marker in path.read_text()]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "src").mkdir()
    return tmp_path / "src"


@pytest.mark.parametrize(("suffix", "line_end"), [(".mjs", "\n"), (".cjs", "\r\n"), (".tsx", "\r\n")])
def test_values_stay_the_same(folder, suffix, line_end):
    rng = random.Random(suffix)
    expressions, declarations = [], []
    for number in range(ROUNDS):
        expressions += script_expressions(rng)
        if suffix == ".tsx":
            expressions += jsx_expressions(rng)
            declarations += typed_declarations(rng, number)
        if suffix == ".cjs":
            expressions.append("'" + filling(rng, [r"\74", r"\400", r"\8", r"\1"]) + "'")
    path = folder / f"literals{suffix}"
    path.write_text(program(expressions, declarations, typed=suffix == ".tsx"), newline=line_end)
    before = printed(path)
    assert own_values(path) == before

    fix(folder)

    assert markers_in(path) == []
    assert printed(path) == own_values(path) == before
    fixed = path.read_bytes()
    fix(folder)
    assert path.read_bytes() == fixed


def test_regular_expressions_match_the_same_text(folder):
    rng = random.Random(1)
    subjects, patterns, expressions = [], [], []
    for number in range(ROUNDS * 4):
        subjects.append(filling(rng, ["-", "(", "\\"]))
        patterns.append(re.sub(r"[\\$/|(\[\]]", r"\\\g<0>", subjects[-1]))
        shape = rng.choice(["/{}/", "/^(?<all>{})$/u", "/(?={0})(?:{0})/v", "/[{}]+/i"])
        pattern = patterns[-1].replace("-", r"\x2d") if "[" in shape else patterns[-1]
        expressions.append(f"subjects[{number}].match({shape.format(pattern)})[0]")
    (folder.parent / "subjects.json").write_text(json.dumps(subjects))
    path = folder / "patterns.cjs"
    path.write_text(program(expressions, ['const subjects = require("../subjects.json");'], typed=False))
    values = own_values(path)
    assert printed(path) == subjects
    assert markers_in(path)

    fix(folder)

    assert markers_in(path) == []
    assert printed(path) == subjects
    assert own_values(path) == values


def test_code_that_sees_the_spelling_is_left_alone(folder):
    (folder / "nothink.mjs").write_text("export default 7;\n")
    kept = ["((strings) => strings.raw[0])`</think>`", "`${/<think>/}`", "/<think>/.source"]
    kept += ["/(?<think>a)/.exec('a').groups", "/[INST]/.test('N')"]
    path = folder / "spelling.mjs"
    path.write_text(program([*kept, "seven"], ['import seven from "./nothink.mjs";'], typed=False))
    before = printed(path)

    fix(folder)

    assert printed(path) == before
    assert all(expression in path.read_text() for expression in kept)
    assert "/nothink" not in path.read_text()


def test_prettier_leaves_the_fixes_alone(folder):
    rng = random.Random(2)
    expressions, declarations = [], []
    for number in range(ROUNDS):
        expressions += [*script_expressions(rng), *jsx_expressions(rng), "/<think>/.test(hole)"]
        declarations += typed_declarations(rng, number)
    path = folder / "formatted.tsx"
    path.write_text(program(expressions, declarations, typed=True))
    # An escape makes a line longer, so at the usual width some lines would be wrapped anew.
    prettier = [TOOLS / "prettier", "--no-config", "--print-width", 1000, path.name]
    path.write_text(run(*prettier, cwd=folder))

    fix(folder)

    assert markers_in(path) == []
    assert run(*prettier, cwd=folder) == path.read_text()
