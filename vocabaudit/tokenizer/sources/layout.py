"""Where a model's files stand in its folder, on disk or on the Hub, if they are not at its top."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...core.errors import VocabauditError
from ...core.vocabulary import Vocabulary
from ...support.files import read_object, read_text
from . import gguf

TOKENIZER_FOLDER = "tokenizer"
ADAPTER_CONFIG = "adapter_config.json"

_MAX_LISTED = 8
_SHORT_HASH = 7
_PART = re.compile(r"-\d{5}(-of-\d{5}\.gguf)$")
_QUANTIZATION = re.compile(r"(?<![a-z0-9])(ud-)?([it]?q\d(_[a-z0-9]{1,3})*|b?f16|f32|(mx|nv)?fp\d+(_moe)?)(?![a-z0-9])")


def some(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    listed = ", ".join(names[:_MAX_LISTED])
    if len(names) > _MAX_LISTED:
        return f"{listed} and {len(names) - _MAX_LISTED} more"
    return listed


def first_part(name: str) -> str:
    """The part of a split GGUF that holds the vocabulary.

    >>> first_part("m-00003-of-00004.gguf"), first_part("m.gguf")
    ('m-00001-of-00004.gguf', 'm.gguf')
    """
    return _PART.sub(r"-00001\1", name)


def with_tag(names: Sequence[str], tag: str) -> list[str]:
    """The files of a quantization, or the file of that name.

    >>> with_tag(["m-BF16.gguf", "m-F16.gguf", "F16/m.gguf"], "f16")
    ['m-F16.gguf', 'F16/m.gguf']
    """
    if first_part(tag) in names:
        return [first_part(tag)]
    word = re.compile(rf"(?<![a-z0-9]){re.escape(tag)}(?!\w)", re.IGNORECASE)
    return [name for name in names if word.search(name)]


def distinct_models(names: Sequence[str]) -> list[str]:
    """One GGUF for each model. Files whose paths differ only in quantization and part are one model.

    >>> distinct_models(["Q4_K_M/a-Q4_K_M-00001-of-00002.gguf", "Q8_0/a-Q8_0.gguf", "Q8_0/b-Q8_0.gguf"])
    ['Q4_K_M/a-Q4_K_M-00001-of-00002.gguf', 'Q8_0/b-Q8_0.gguf']
    """
    models: dict[str, str] = {}
    for name in sorted(names):
        if gguf.pick([name]):
            stem = _QUANTIZATION.sub("", _PART.sub("", name).lower().removesuffix(".gguf"))
            models.setdefault(re.sub(r"[\W_]", "", stem), name)
    return list(models.values())


def note_choice(vocabulary: Vocabulary, names: Sequence[str], chosen: str) -> Vocabulary:
    """Say which GGUF was read. If the others seem to be other models, their markers are missing."""
    if len(names) == 1:
        return vocabulary
    note = f"Of {len(names)} GGUF files, {chosen} was read."
    if len(distinct_models(names)) == 1:
        return replace(vocabulary, notes=(*vocabulary.notes, note))
    note += " By their names, they are not all one model. Name the file that you run."
    return replace(vocabulary, partial=True, notes=(*vocabulary.notes, note))


def ggufs_in(folder: Path) -> list[str]:
    """The GGUFs in a folder or, with none there, in its subfolders, such as Q4_K_M/."""
    names = sorted(file.name for file in folder.glob("[!.]*.gguf"))
    if gguf.pick(names):
        return names
    return sorted(file.relative_to(folder).as_posix() for file in folder.glob("[!.]*/[!.]*.gguf"))


def cached_repo(folder: Path) -> str | None:
    """The repository that a folder of the Hub's cache stands for. None for any other folder."""
    kind, _, repo = folder.resolve().name.partition("--")
    if kind == "models" and (folder / "snapshots").is_dir():
        return repo.replace("--", "/")
    return None


def folder_name(folder: Path) -> str:
    """What a report calls a folder. A snapshot in the Hub's cache is named by a hash, so it gets its repository."""
    folder = folder.resolve()
    if folder.parent.name == "snapshots" and (repo := cached_repo(folder.parent.parent)):
        return f"{repo}@{folder.name[:_SHORT_HASH]}"
    return folder.name


def snapshot(folder: Path) -> Path:
    """In a folder of the Hub's cache, the files of the branch main, or else of the only revision."""
    snapshots = {path.name: path for path in sorted((folder / "snapshots").iterdir()) if path.is_dir()}
    main = folder / "refs" / "main"
    if main.is_file() and (commit := read_text(main).strip()) in snapshots:
        return snapshots[commit]
    if not snapshots:
        raise VocabauditError(f"{folder} holds no snapshot. Download the model again.")
    if len(snapshots) > 1:
        raise VocabauditError(
            f"{folder} holds several revisions, and none is main: {some(list(snapshots))}. Name one in snapshots/."
        )
    return snapshots.popitem()[1]


def note_adapter(vocabulary: Vocabulary, folder: Path) -> Vocabulary:
    """Name the base model, if the folder is an adapter's, such as a LoRA.

    The base is never read unasked: the adapter's author chose that name, and it may be any path or repository.
    """
    if not (folder / ADAPTER_CONFIG).is_file():
        return vocabulary
    base = read_object(folder / ADAPTER_CONFIG).get("base_model_name_or_path")
    if vocabulary.evidence != "inferred":
        note = f"This is an adapter for {gguf.describe_base(base)}. Its own tokenizer files were read."
        return replace(vocabulary, notes=(*vocabulary.notes, note))
    if not vocabulary.templates:
        raise gguf.adapter_error(vocabulary.source, base)
    note = f"This is an adapter for {gguf.describe_base(base)}, and has no token list. Audit that model too."
    return replace(vocabulary, partial=True, notes=(*vocabulary.notes, note))
