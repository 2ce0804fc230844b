import csv
import io
import json
import random
import tracemalloc

import pytest
from builders import cli, cli_json, write

from vocabaudit import scan_paths
from vocabaudit.scan import json_search, reader
from vocabaudit.support import json_text
from vocabaudit.support.text import LineMap

HIDDEN = '{"text": "<\\/think>"}\n'


def notebook(*cells):
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}, indent=1)


def code(*source, outputs=()):
    return {"cell_type": "code", "outputs": outputs, "source": source}


def findings(path, model="qwen3", **options):
    return [one for file in scan_paths(path, model, **options).files for one in file.findings]


def spelling(text, finding):
    """What the file has between a finding's start and its end."""
    lines = LineMap(text)
    end = finding.end or (finding.line, finding.column + len(finding.marker))
    return text[lines.offset(finding.line, finding.column) : lines.offset(*end)]


def test_a_marker_with_a_quote_is_found_in_its_cell(here):
    text = notebook({"cell_type": "markdown", "source": "hi"}, code("a = 1\n", "Q = '<|\"|>'"))
    write({"a.ipynb": text})
    (found,) = findings("a.ipynb", "gemma4")
    assert (found.cell, found.context, spelling(text, found)) == ((2, "source", 2), "string", '<|\\"|>')


def test_split_plain_and_output_markers_are_each_found_once(here):
    outputs = [{"text": ["a\n<thi", "nk>"]}, {"traceback": ["<thi", "nk>", "</think>"]}]
    outputs.append({"data": {"application/json": ["<thi", "nk>"]}})
    write({"a.ipynb": notebook(code("# </th", "", "ink>\n", "'</think>'", outputs=outputs))})
    assert [(one.cell, one.context) for one in findings("a.ipynb")] == [
        ((1, "output", 2), "text"),
        ((1, "output", 3), "text"),
        ((1, "source", 1), "comment"),
        ((1, "source", 2), "string"),
    ]


def test_a_progress_bar_in_an_output_is_one_line(here):
    write({"a.ipynb": notebook(code(outputs=[{"text": ["1%\r50%\r<think>\r\n", "</think>"]}]))})
    assert [one.cell.line for one in findings("a.ipynb")] == [1, 2]


def test_every_format_names_the_cell(here):
    write({"a.ipynb": notebook(code("x\n", "'</th", "ink>'")), "b.py": "'<think>'"})
    scan = ("scan", "-m", "qwen3", "--format")
    for name in ("text", "markdown", "html", "sarif", "github"):
        assert "cell 1, line 2" in cli(*scan, name).stdout
    rows = csv.DictReader(io.StringIO(cli(*scan, "csv").stdout))
    assert {row["path"]: row["cell_line"] for row in rows} == {"a.ipynb": "2", "b.py": ""}
    assert scan_paths(".", "qwen3").to_frame().set_index("path").cell_line.dropna().to_dict() == {"a.ipynb": 2}
    (found,) = cli_json("scan", "a.ipynb", "-m", "qwen3")["files"][0]["findings"]
    assert (found["line"], found["column"], found["cell"], found["cell_line"]) == (8, 7, 1, 2)
    (result,) = json.loads(cli(*scan, "sarif", "a.ipynb").stdout)["runs"][0]["results"]
    region = result["locations"][0]["physicalLocation"]["region"]
    assert region == {"startLine": 8, "startColumn": 7, "endLine": 9, "endColumn": 10}


@pytest.mark.parametrize(
    ("text", "count"), [("<<<<<<< HEAD\n</think>", 1), ("{", 0), ("[" * 100_000, 0)], ids=["conflict", "cut", "deep"]
)
def test_an_invalid_notebook_is_scanned_raw_and_said(here, text, count):
    write({"a.ipynb": text})
    assert len(findings("a.ipynb")) == count
    assert "not valid JSON (1, such as a.ipynb)" in scan_paths("a.ipynb", "qwen3").notes[0]


def test_a_notebook_past_the_limit_is_still_decoded(here, monkeypatch):
    monkeypatch.setattr(json_search, "MAX_NOTEBOOK", 10)
    write({"a.ipynb": notebook(code('<|"|>'))})
    report = scan_paths("a.ipynb", "gemma4")
    assert len(report.files) == 1
    assert "too large" in report.notes[0]


def test_a_note_comes_only_where_decoding_finds_more(here):
    write({"a.jsonl": HIDDEN, "b.json": '["\\n</think>", "\\\\u003c/think>"]', "c.txt": HIDDEN})
    (note,) = scan_paths(".", "qwen3").notes
    assert "(1, such as a.jsonl)" in note
    assert not scan_paths(".", "qwen3", decode_json=True).notes
    assert cli("scan", "a.jsonl", "-m", "qwen3").exit_code == 0
    assert cli("scan", "a.jsonl", "-m", "qwen3", "--decode-json").exit_code == 1
    assert len(findings(".", decode_json=True)) == 2


def test_workers_decode_too(here):
    write({f"{number}.json": "{}" for number in range(260)} | {"a.jsonl": HIDDEN})
    assert len(findings(".", decode_json=True)) == 1


@pytest.mark.parametrize("seed", range(4))
def test_any_spelling_is_found_across_blocks(here, monkeypatch, seed):
    monkeypatch.setattr(reader, "BLOCK_SIZE", 61)
    monkeypatch.setattr(reader, "MAX_PARSED", 10)
    chance = random.Random(seed)

    def spell(char):
        units = char.encode("utf-16-be").hex()
        escaped = "".join(f"\\u{units[at : at + 4]}" for at in range(0, len(units), 4))
        return chance.choice([escaped, json.dumps(char, ensure_ascii=False)[1:-1].replace("/", "\\/")])

    words = ["</think>", "<think>", "😀", "\\", '"', "\n", "ud83d", "｜"]
    texts = ["".join(chance.choices(words, k=20)) for _ in range(30)]
    raw = "".join(f'{{"{"".join(map(spell, text))}": 1}}\n' for text in texts)
    write({"a.jsonl": raw})
    found = findings("a.jsonl", decode_json=True)
    assert len(found) == "".join(texts).count("think>")
    assert all(json.loads(f'"{spelling(raw, one)}"') == one.marker for one in found)


def test_no_cut_parts_an_escape():
    raw = r"\ud83d\ude00\\\\ud83d\u0041\\\"\q\ud83d\ud83d\ude00"
    for size in range(1, 14):
        chunks = json_text.in_whole_escapes(raw[at : at + size] for at in range(0, len(raw), size))
        assert "".join(map(json_text.unescape, chunks)) == '😀\\\\ud83dA\\"\\q\ud83d😀'


def test_jsonl_from_pandas(here):
    pandas = pytest.importorskip("pandas")
    pandas.DataFrame({"text": ["a</think>", "😀<｜User｜>"]}).to_json("a.jsonl", orient="records", lines=True)
    found = findings("a.jsonl", "deepseek-v3.1", decode_json=True)
    assert [(one.line, one.marker) for one in found] == [(1, "</think>"), (2, "<｜User｜>")]


def test_a_large_file_is_not_held(here):
    write({"small.jsonl": HIDDEN, "a.jsonl": ('{"text": "' + "word " * 200 + '\\n"}\n') * 24_000 + HIDDEN})
    findings("small.jsonl", decode_json=True)  # the imports
    tracemalloc.start()
    (found,) = findings("a.jsonl", decode_json=True)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found.line == 24_001
    assert peak < 20_000_000


def test_our_own_output_is_exempt(here):
    write({"src/a.py": "a = '</think>'", "src/b.ipynb": notebook(code("'</th", "ink>'")), "out/empty": ""})
    commands = {
        "scan.json": ("scan", "src", "-m", "qwen3", "--baseline", "out/base.json", "--update-baseline"),
        "fix.json": ("fix", "src", "-m", "qwen3", "--check"),
        "profile.json": ("audit", "qwen3"),
        "compared.json": ("audit", "qwen3", "gpt-oss"),
    }
    for name, command in commands.items():
        write({f"out/{name}": cli(*command, "--format", "json").stdout})
    cli("scan", "src", "-m", "qwen3", "--format", "sarif", "-o", "out/scan.sarif")
    assert all("u003c" in path.read_text() for path in (here / "out").glob("*.*"))
    for decode_json in (False, True):
        report = scan_paths("out", "qwen3", decode_json=decode_json)
        assert (report.scanned, report.files, report.notes) == (7, (), ())


@pytest.mark.parametrize(
    "members",
    [
        '"text": "\\u003c/think>"',
        '"baseline": [], "text": "\\u003c/think>"',
        '"baseline": ["\\u003c/think>"]',
        '"baseline": [{"\\u003c/think>": 1}]',
        '"baseline": "\\u003c/think>", "baseline": []',
        '"baseline": [{"path": "a", "marker": "</think>", "lines": []}]',
    ],
)
def test_a_file_cannot_opt_out(here, members):
    write({"a.json": f'{{"schema_version": 1, {members}}}'})
    assert len(findings("a.json", decode_json=True)) == 1


def test_a_raw_finding_keeps_the_excerpt_that_baselines_hash(here):
    text = notebook(code('a = "</think>"\n'))
    write({"a.ipynb": text, "a.txt": text})
    (in_notebook,), (raw,) = findings("a.ipynb"), findings("a.txt")
    assert (in_notebook.before, in_notebook.after) == (raw.before, raw.after)


def test_fix_says_whom_an_escape_in_json_helps(here):
    write({"a.json": '["</think>"]'})
    assert '"fixes"' not in cli("scan", "-m", "qwen3", "--decode-json", "--format", "sarif").stdout
    assert "reader of the raw file" in " ".join(cli("fix", "-m", "qwen3").stdout.split())
    assert (len(findings("a.json")), len(findings("a.json", decode_json=True))) == (0, 1)


def test_a_scan_without_the_flag_keeps_the_entries_that_need_it(here):
    write({"a.jsonl": HIDDEN})
    options = ["scan", "-m", "qwen3", "--baseline", "b.json"]
    cli(*options, "--decode-json", "--update-baseline")
    assert cli_json(*options)["stale"] == []
    cli(*options, "--update-baseline")
    assert [row["path"] for row in json.loads((here / "b.json").read_text())["baseline"]] == ["a.jsonl"]
