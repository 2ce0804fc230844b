"""Models that keep their chat format in Python code, and so have no template. That code is never run."""

from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from ...core.vocabulary import Vocabulary

# Where makers put such code, as in DeepSeek's encoding/encoding_dsv32.py and ChatGLM's tokenization_chatglm.py.
PATTERNS = ("encoding*.py", "encoding/encoding*.py", "tokenization_*.py", "chat_format*.py", "conversation.py")

_NOTE_START = "The chat format seems to be kept in Python"


def is_possible(vocabulary: Vocabulary) -> bool:
    """Whether nothing shows the chat format, and no note says why."""
    if vocabulary.templates or vocabulary.foreign_template or vocabulary.rendered:
        return False
    return not any(note.startswith(_NOTE_START) for note in vocabulary.notes)


def note(vocabulary: Vocabulary, where: str) -> Vocabulary:
    """Make a vocabulary partial, unless it has a template. `where` names the code."""
    if not is_possible(vocabulary):
        return vocabulary
    text = f"{_NOTE_START} ({where}), which is never run, so tokens and delimiters may be missing."
    return replace(vocabulary, partial=True, notes=(*vocabulary.notes, text))


def note_folder(vocabulary: Vocabulary, folder: Path) -> Vocabulary:
    """Look for such code in a model's folder."""
    names = [file.relative_to(folder).as_posix() for pattern in PATTERNS for file in folder.glob(pattern)]
    return note_files(vocabulary, names)


def note_files(vocabulary: Vocabulary, names: Iterable[str]) -> Vocabulary:
    """Look for such code among the names of a model's files.

    >>> model = Vocabulary("model", "folder", "declared")
    >>> note_files(model, ["encoding/encoding_v2.py"]).partial, note_files(model, ["train.py"]).partial
    (True, False)
    """
    for name in sorted(names):
        if any(fnmatch(name, pattern) for pattern in PATTERNS):
            return note(vocabulary, name)
    return vocabulary
