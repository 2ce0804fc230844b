import re
import shlex
import subprocess
import sys

import pytest
from builders import EXAMPLE, ROOT, cli

import vocabaudit

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_reference_is_current():
    printed = subprocess.check_output([sys.executable, ROOT / "tools/build_reference.py"])
    assert printed == (ROOT / "docs/reference.md").read_bytes(), "run `make reports`"


def test_the_readme_shows_real_output(monkeypatch):
    monkeypatch.chdir(EXAMPLE)
    command, shown = re.search(r"(?s)\$ vocabaudit (.*?)\n(.*?)\.\.\.\n```", PAGES[0].read_text("utf-8")).groups()
    assert cli(*shlex.split(command), "--raw").stdout.startswith(shown)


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
    documented = re.findall(r"(?m)^\| `(\w+)", (ROOT / "docs/api.md").read_text("utf-8"))
    assert sorted(documented) == [getattr(vocabaudit, name).__name__ for name in vocabaudit.__all__]
