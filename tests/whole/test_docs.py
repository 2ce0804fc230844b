import doctest
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from builders import EXAMPLE, ROOT, cli

import vocabaudit

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_reference_is_current():
    printed = subprocess.check_output([sys.executable, ROOT / "tools/build_reference.py"])
    assert printed == (ROOT / "docs/reference.md").read_bytes(), "run `make reports`"


@pytest.mark.parametrize(
    ("page", "command"),
    [
        ("README.md", "scan src -m qwen3"),
        ("docs/models.md", "audit qwen3"),
        ("docs/scan.md", "scan -m qwen3"),
        ("docs/fix.md", "protect --agent claude -m qwen3"),
    ],
)
def test_a_page_shows_real_output(page, command, here):
    shutil.copytree(EXAMPLE, here, dirs_exist_ok=True)
    shown = (ROOT / page).read_text("utf-8").split(f"$ vocabaudit {command}\n")[1].split("```")[0]
    pattern = ".*".join(re.escape(part) for part in shown.split("...\n"))
    assert re.fullmatch(pattern, cli(*shlex.split(command), "--raw").stdout, re.DOTALL)


def test_the_example_of_the_api_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    example = (ROOT / "docs/api.md").read_text("utf-8").split("```pycon\n")[1].split("```")[0]
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(example, {}, "api.md", None, 0))
    assert result.attempted
    assert not result.failed


def test_each_problem_is_explained():
    section = (ROOT / "docs/models.md").read_text("utf-8").split("\n## Problems")[1].split("\n## ")[0]
    assert re.findall(r"(?m)^\| `([a-z-]+)`", section) == list(vocabaudit.load_profile("qwen3").checked)


def test_the_source_names_only_pages_that_exist():
    for folder in ("vocabaudit", "benchmarks", "tools"):
        for file in (ROOT / folder).rglob("*.py"):
            for page in re.findall(r" (docs/[a-z]+\.md)", file.read_text("utf-8")):
                assert (ROOT / page).exists(), file


def anchor_of(heading):
    """As GitHub makes it."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [anchor_of(heading) for heading in headings]


def test_the_public_names_are_the_documented_ones():
    section = (ROOT / "docs/api.md").read_text("utf-8").split("\n## Public names")[1].split("\n## ")[0]
    documented = re.findall(r"(?m)^\| `(\w+)", section)
    assert sorted(documented) == [getattr(vocabaudit, name).__name__ for name in vocabaudit.__all__]
