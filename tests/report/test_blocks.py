"""Whatever block holds a stranger's text, it stays text."""

import re

import pytest
from markdown_it import MarkdownIt

from vocabaudit.report import blocks
from vocabaudit.report.commands import NextStep
from vocabaudit.report.view import View
from vocabaudit.support.harmless import Harmless

VIEW = View(Harmless(also=["</think>"]))
HOSTILE = "<img src=x> [a](b) *c* ``` | \\| http://d \x1b[2J\n# e </think> end"
PHRASES = [HOSTILE, blocks.code(HOSTILE), blocks.prose(HOSTILE), ["a ", blocks.strong(blocks.Styled(HOSTILE))]]
BLOCKS = [
    *(kind(phrase) for kind in (blocks.Heading, blocks.Paragraph, blocks.WholeLine) for phrase in PHRASES),
    blocks.Items(PHRASES),
    blocks.Grid([HOSTILE] * len(PHRASES), [PHRASES]),
    blocks.Pasteable(HOSTILE),
    blocks.NextSteps([NextStep(HOSTILE, HOSTILE)]),
    blocks.Excerpt(1, HOSTILE, HOSTILE, HOSTILE, "high"),
]


@pytest.mark.parametrize("block", BLOCKS)
def test_neither_writer_lets_it_act(block):
    text, markdown = ("".join(write([block], VIEW)) for write in (blocks.as_text, blocks.as_markdown))
    for written in (text, markdown):
        assert "end" in written
        assert not re.search(r"\x1b|\n# e|</think>", written)
    page = MarkdownIt("commonmark").enable("table").render(markdown)
    assert "&lt;img" in page
    assert not re.search(r"<(img|a|em|h1)\b", page)


def test_a_part_keeps_its_colour_across_lines():
    paragraph = blocks.Paragraph(["a ", blocks.Styled("bb cc", "high")], indent=1, hanging=2)
    lines = blocks.as_text([paragraph], View(Harmless(), color=True, columns=6))
    assert list(lines) == [" a \x1b[31mbb\x1b[0m\n", "   \x1b[31mcc\x1b[0m\n"]
