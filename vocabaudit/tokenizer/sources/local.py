"""A model's folder, or one file of it."""

from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from ...core.errors import VocabauditError, brief
from ...core.profile import LocalFolder, Profile
from ...core.stored import parse_profile
from ...core.vocabulary import Vocabulary
from ...support.files import parse_object, read_object, read_text
from ...support.reading import announce
from . import configs, gguf, gguf_header, layout, python_format, sentencepiece, tekken, tokenizer_json

_SENTENCEPIECE = ("tokenizer.model", "tokenizer.model.v*", "spiece.model", "sentencepiece*.model", "spm.model")
_TEMPLATES = ("*.jinja", "additional_chat_templates/*.jinja")
# Every file that an audit may read, apart from a GGUF's header. No weights and no code.
PATTERNS = ("tokenizer.json", layout.ADAPTER_CONFIG, *_SENTENCEPIECE, *configs.NAMES, *_TEMPLATES)


def read_path(path: Path) -> Vocabulary | Profile:
    """Read a folder, or a single file of any kind that we know. A saved profile comes back as it is."""
    if path.name == layout.ADAPTER_CONFIG or path.stem == "adapter_model":
        path = path.parent
    if not path.is_dir():
        return _read_file(path)
    name = layout.folder_name(path)
    if repo := layout.cached_repo(path):
        name, path = repo, layout.snapshot(path)
    vocabulary = python_format.note_folder(read_folder(path, name, str(path)), path)
    return replace(vocabulary, location=LocalFolder(path))


def read_folder(folder: Path, name: str, source: str) -> Vocabulary:
    """Read a model's folder. A GGUF in it is read only if no other file lists all the tokens."""
    vocabulary = read_without_gguf(folder, name, source)
    if not configs.may_lack_tokens(vocabulary):
        return vocabulary
    gguf_names = layout.ggufs_in(folder)
    chosen = gguf.pick(gguf_names)
    models = layout.distinct_models(gguf_names)
    is_collection = len(models) > 1 and "/" in models[0]  # each subfolder is a model of its own
    if chosen and not is_collection:
        base = layout.note_choice(gguf.read(folder / chosen), gguf_names, chosen)
        return read_files(files_in(folder), name, source, base)
    models += sorted(entry.name for entry in folder.glob("models--*"))  # the whole of the Hub's cache
    if models and not vocabulary.templates and vocabulary.evidence == "inferred":
        raise VocabauditError(f"{folder} is a folder of models: {layout.some(models)}. Name one.")
    return vocabulary


def read_without_gguf(folder: Path, name: str, source: str) -> Vocabulary:
    """Read the tokenizer, configs and templates at a folder's top or, with no token list there, in tokenizer/."""
    files = files_in(folder)
    vocabulary = read_files(files, name, source)
    if vocabulary.evidence == "inferred" and (inner := files_in(folder / layout.TOKENIZER_FOLDER)):
        vocabulary = read_files(files | inner, name, source)
        note = f"The tokenizer was read from {layout.TOKENIZER_FOLDER}/."
        others = sorted(f"{other.name}/" for other in folder.glob("tokenizer_[0-9]"))
        if others:
            note += f" To read another, name its folder: {layout.some(others)}."
        vocabulary = replace(vocabulary, partial=vocabulary.partial or bool(others), notes=(*vocabulary.notes, note))
    return layout.note_adapter(vocabulary, folder)


def files_in(folder: Path) -> dict[str, Path]:
    """The files that an audit reads, by their names in the folder."""
    files = {}
    for pattern in PATTERNS:
        for file in sorted(folder.glob(pattern)):
            files[file.relative_to(folder).as_posix()] = file
    return files


def read_files(files: Mapping[str, Path], name: str, source: str, base: Vocabulary | None = None) -> Vocabulary:
    """Read a model from files, keyed by the names that they have in its folder.

    The templates and configs are added to `base`, or else to the tokenizer that is among the files.
    """
    base = base or _read_tokenizer(files) or Vocabulary(name, source, "inferred")
    templates = {read_text(path): key for key, path in files.items() if key.endswith(".jinja")}
    base = replace(base, facts=replace(base.facts, template_files={**templates, **base.facts.template_files}))
    config_names = [key for key in configs.NAMES if key in files]
    if base.encoder and "vocab.json" in config_names:
        config_names.remove("vocab.json")  # it is large, and gives only ids that the encoder knows too
    documents = {key: read_object(files[key]) for key in config_names}
    return configs.apply(replace(base, name=name, source=source, templates=(*base.templates, *templates)), documents)


def _read_tokenizer(files: Mapping[str, Path]) -> Vocabulary | None:
    if path := files.get("tokenizer.json"):
        text = read_text(path)
        return tokenizer_json.read(path, text, parse_object(text, path))
    for key, path in files.items():
        if any(fnmatch(key, pattern) for pattern in _SENTENCEPIECE):
            return sentencepiece.read(path)
    return None


def _read_file(path: Path) -> Vocabulary | Profile:
    if not path.is_file():
        raise VocabauditError(f"{path} is not a regular file. Name a file on disk.")
    if (first := path.with_name(layout.first_part(path.name))).is_file():
        path = first
    if path.suffix == ".gguf" or _starts_with(path, gguf_header.MAGIC):  # Ollama's blobs have no suffix
        return gguf.read(path)
    name = f"{path.absolute().parent.name}/{path.name}"  # files called tokenizer.json are told apart by their folders
    if ".model" in path.suffixes or path.suffix in (".spm", ".tiktoken"):
        if vocabulary := sentencepiece.read(path):
            return replace(vocabulary, name=name)
        raise VocabauditError(f"{path} holds tiktoken ranks, which name no special token. Name the model's folder.")
    text = read_text(path)
    if path.suffix == ".json" or _looks_like_json(text):
        return _read_json(path, text, name)
    if "{{" in text or "{%" in text:
        return Vocabulary(name, str(path), "inferred", templates=(text,))
    raise VocabauditError(f"{path} is not a tokenizer, config, GGUF, chat template or profile.")


def _looks_like_json(text: str) -> bool:
    """A template may start with a brace too, but not with a quoted key after it.

    >>> _looks_like_json('{ "model": {} }'), _looks_like_json("{{ bos_token }}")
    (True, False)
    """
    return text.lstrip().removeprefix("{").lstrip().startswith('"')


def _read_json(path: Path, text: str, name: str) -> Vocabulary | Profile:
    """Read a saved profile, a tokenizer or a config. A config of unknown name is taken for a tokenizer_config.json."""
    document = parse_object(text, path)
    if "markers" in document or "schema_version" in document:
        return parse_profile(document, str(path))
    if isinstance(document.get("model"), dict):
        return replace(tokenizer_json.read(path, text, document), name=name)
    config_name = path.name if path.name in configs.NAMES else "tokenizer_config.json"
    if tekken.is_tekken(document):
        config_name = "tekken.json"
    return configs.apply(Vocabulary(name, str(path), "inferred"), {config_name: document})


def _starts_with(path: Path, magic: bytes) -> bool:
    try:
        announce(path)
        with path.open("rb") as file:
            return file.read(len(magic)) == magic
    except OSError as error:
        raise VocabauditError(f"Cannot read {path}: {brief(error)}.") from error
