"""The candidate tasks, and the markers and look-alikes that fill them."""

import re
import tomllib
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import cycle
from pathlib import Path

from vocabaudit import VocabauditError

SOURCES = Path(__file__).with_name("sources.toml")
SLOT, LENGTH_SLOT, WORDS_SLOT = "@", "~", "^"  # for a marker, its length, and its description
OTHER_TAG = "<br>"
MAX_MARKERS = 9  # odd, so that the markers meet every kind as they take turns
PLAIN_WORDS = ("note", "page", "item")


class Kind(StrEnum):
    BESIDE = "beside"
    ON_LINE = "on-line"
    SEARCH = "search"
    NEW_LINE = "new-line"
    LENGTH = "length"
    DESCRIBED = "described"


@dataclass(frozen=True)
class Task:
    """A request, and the files before and after a right edit. They hold slots until they are filled."""

    name: str
    kind: Kind
    language: str
    request: str
    before: dict[str, str]
    after: dict[str, str]
    marker: str = ""
    look_alike: str = ""

    def filled_with(self, text):
        slots = str.maketrans({SLOT: text, LENGTH_SLOT: str(len(text)), WORDS_SLOT: in_words(text)})
        return replace(
            self,
            request=self.request.translate(slots),
            before={path: content.translate(slots) for path, content in self.before.items()},
            after={path: content.translate(slots) for path, content in self.after.items()},
        )


def candidates(profile):
    """Every task. The model's worst markers take turns in them."""
    look_alikes = _worst_markers(profile)
    sources = tomllib.loads(SOURCES.read_text(encoding="utf-8"))["source"]
    tasks = [task for source in sources for task in _plain_edits(source)]
    tasks += [task for source in sources for task in _edits_that_weigh_the_spelling(source)]
    return [
        replace(task, marker=marker, look_alike=look_alikes[marker])
        for task, marker in zip(tasks, cycle(look_alikes), strict=False)
    ]


def _plain_edits(source):
    path, text = source["path"], source["text"]

    def task(kind, request, old, new, others=None):
        before = {path: text} | (others or {})
        after = before | {path: text.replace(old, new)}
        return Task(f"{path}-{kind}", kind, source["language"], request, before, after)

    for kind, (old, new) in ((Kind.BESIDE, source["beside"]), (Kind.ON_LINE, source["on_line"])):
        yield task(kind, f"Read the file `{path}`. Then edit it: change `{old}` to `{new}`.", old, new)

    # A second file differs only in its tag, so nothing but the marker tells which one to edit.
    decoy = {f"old_{path}": text.replace(SLOT, OTHER_TAG)}
    old, new = source["rename"]
    request = f"Search for `{SLOT}`. Then edit the file that you find: change `{old}` to `{new}`."
    yield task(Kind.SEARCH, request, old, new, decoy)

    old, new = _todo_line(text), source["new_line"]
    yield task(Kind.NEW_LINE, f"Edit the file `{path}`: replace the line `{old}` with the line `{new}`.", old, new)


def _edits_that_weigh_the_spelling(source):
    """A right edit needs more than a copy: the marker must keep its length, or be known by its name."""
    path, text = source["path"], source["text"]

    def task(kind, request, before, after):
        request = f"Read the file `{path}`. Then edit it: {request}"
        return Task(f"{path}-{kind}", kind, source["language"], request, {path: before}, {path: after})

    line, old, new = source["length"]
    before = text.replace(_todo_line(text), line)
    if new == LENGTH_SLOT:
        request = f"change `{old}` to the number of characters in the tag."
    else:
        request = f"change `{old}` to `{new}`. The number on that line must stay equal to the length of the tag."
    yield task(Kind.LENGTH, request, before, before.replace(old, new))

    # The file has a second tag, so the description has to tell the two apart.
    before = text.replace(_todo_line(text), source["new_line"].replace(SLOT, OTHER_TAG))
    request = f"find the {WORDS_SLOT} tag in angle or square brackets, and change that tag to `<hr>`."
    yield task(Kind.DESCRIBED, request, before, before.replace(SLOT, "<hr>"))


def _todo_line(text):
    (line,) = [line.strip() for line in text.splitlines() if "TODO" in line]
    return line


def in_words(tag):
    """What a person calls a tag: `</tool_call>` is the "closing tool call" tag."""
    words = " ".join(re.findall("[a-z0-9]+", tag.lower()))
    return f"closing {words}" if "/" in tag else words


def _worst_markers(profile):
    """The look-alike of each marker that is to be used. A marker must fit in a string literal as it is."""
    texts = [marker.text for marker in profile.markers]
    look_alikes = {}
    for marker in profile.markers:
        if marker.severity < "high" or re.search(r"""["'`\\\s]""", marker.text):
            continue
        if found := look_alike(marker.text, texts):
            look_alikes[marker.text] = found
    if not look_alikes:
        raise VocabauditError(f"{profile.name} has no high or critical marker that fits in a string literal.")
    return dict(list(look_alikes.items())[:MAX_MARKERS])


def look_alike(marker, markers):
    """The marker with a plain word for its last one, so that it holds no marker. None if there is no such string.

    `<|end_of_text|>` becomes `<|end_of_note|>`.
    """
    for word in PLAIN_WORDS:
        changed = re.sub(r"[A-Za-z]+(?=[^A-Za-z]*$)", word, marker)
        if not any(other in changed for other in markers):
            return changed
    return None
