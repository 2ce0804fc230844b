import csv
import io
import json
import re
from html.parser import HTMLParser

import pytest
from builders import cli, cli_json, git, write
from markdown_it import MarkdownIt

from reports import formats_of
from vocabaudit.report import ci
from vocabaudit.tokenizer import catalog

NAMES = ["=cmd|x.py", "<img src=x onerror=a>.py", "[a](b) `c` @d.py", "a\n::error::b,c:%0A.py", "\x1b[2J##[error].py"]
LINE = "<script>x</script> ``` | \\| ![i](http://a) \x1b]0;t\x07 '</think>' ::add-mask::"


@pytest.fixture
def hostile(here):
    write(dict.fromkeys(NAMES, LINE))


def scan(format, *options):
    return cli("scan", "-m", "qwen3", "--all", "--format", format, *options).stdout


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("format", formats_of("scan"))
def test_no_format_drives_a_terminal_or_a_runner(hostile, format):
    text = scan(format)
    assert not re.search(r"[\x00-\x09\x0b-\x1f]|##\[", text)
    commands = re.findall(r"(?m)^\s*::.*", text)
    assert len(commands) == (len(NAMES) if format == "github" else 0)


def test_an_annotation_names_the_real_file(hostile):
    assert "::error file=a%0A%3A%3Aerror%3A%3Ab%2Cc%3A%250A.py,line=1,col=" in scan("github")


def test_markdown_renders_names_and_source_as_text(hostile):
    page = Page(MarkdownIt("commonmark").enable("table").render(scan("markdown")))
    assert set(page.tags) <= {
        "h2",
        "h3",
        "p",
        "strong",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "code",
        "pre",
        "ul",
        "li",
    }
    assert all(name in page.text for name in NAMES[:3])


def test_html_gives_a_parser_the_true_text(hostile):
    source = scan("html")
    page = Page(source)
    assert (page.tags.count("script"), "img" in page.tags, page.tags.count("mark")) == (2, False, len(NAMES))
    assert all(text in page.text for text in (*NAMES[:3], "</think>"))

    data = re.search(r'<script id="data" type="application/json">([^<]*)</script>', source)[1]
    assert set(NAMES[:3]) <= {file["path"] for file in json.loads(data)["files"]}


def test_the_page_of_a_survey_is_harmless(here):
    markers = [marker.text for profile in catalog.load_all() for marker in profile.markers[:40]]
    write({"<think>/a.txt": "\n".join(markers)})
    write({"page.html": cli("scan", "--format", "html").stdout})
    assert cli_json("scan", "page.html")["files"] == []


def test_csv_has_a_row_a_finding_and_no_formula(hostile):
    rows = list(csv.DictReader(io.StringIO(scan("csv"))))
    assert len(rows) == len(NAMES)
    assert "'=cmd|x.py" in [row["path"] for row in rows]
    assert {row["marker"] for row in rows} == {"\\u003c/think>"}


def test_sarif_fingerprints_survive_a_move_and_tell_twins_apart(here):
    def fingerprints(text):
        write({"a b.py": text})
        results = json.loads(scan("sarif"))["runs"][0]["results"]
        assert results[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "a%20b.py"
        return [(result["ruleId"], *result["partialFingerprints"].values()) for result in results]

    before = fingerprints("'</think>'\n'</think>'\n")
    assert fingerprints("\n\n  '</think>'\npass\n'</think>'\n") == before
    assert len(set(before)) == 2


def test_paths_for_github_start_at_the_repository(here, monkeypatch):
    write({"app/a.py": "'</think>'"})
    git("init")
    monkeypatch.chdir("app")
    assert '"uri": "app/a.py"' in scan("sarif")
    assert "file=app/a.py," in scan("github")


def test_sarif_past_githubs_limit_keeps_the_worst_and_says_so(here, monkeypatch):
    monkeypatch.setattr(ci, "MAX_RESULTS", 2)
    write({"a.py": "<|fim_prefix|>\n" * 3 + "<|im_end|>"})
    (run,) = json.loads(scan("sarif"))["runs"]
    assert [result["ruleId"] for result in run["results"]] == ["marker-medium", "marker-critical"]
    assert "2 findings of the least urgent are left out" in json.dumps(run["invocations"])


def test_markdown_fits_a_pull_request_comment(here):
    write({f"{'d' * 200}/{'e' * 200}/{n}.py": "'<think>'\n" * 30 for n in range(300)})
    text = cli("scan", "-m", "qwen3", "--format", "markdown").stdout
    assert len(text) < 65_536
    assert "--all" in text


def test_models_are_ranked_by_unsafe_files(here):
    write({"a.py": "<think>", "b.py": "<|im_end|>"})
    report = cli_json("scan", "-m", "qwen3", "-m", "smollm2", "-m", "gemma3")
    assert list(report["summary"]["unsafe_files"].items()) == [("gemma3", 0), ("smollm2", 1), ("qwen3", 2)]


def test_the_matrix_has_a_column_a_model():
    rows = list(csv.reader(io.StringIO(cli("audit", "qwen3", "smollm2", "gemma3", "--format", "csv").stdout)))
    assert rows[0] == ["text", "qwen3", "smollm2", "gemma3", "verdict", "problems", "unchecked", "comparison"]
    assert ["\\u003c|im_end|>", "critical", "critical", ""] in [row[:4] for row in rows]
