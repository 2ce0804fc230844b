"""Loads the models of a config in a subfolder, which may lead neither to the network nor out of the project."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..core.errors import VocabauditError
from ..core.profile import Profile
from ..models import load_built_in, load_profile


def check_inside(path: Path, project: Path) -> None:
    """Raises VocabauditError if the path, with its links followed, is not in the project."""
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(project)):
        raise VocabauditError(f"{os.path.relpath(path)} leads out of the project.")


def load_inner_model(model: str, folder: Path, project: Path) -> Profile:
    """The profile of a built-in name, or of a path that starts at the config's folder."""
    if built_in := load_built_in(model, folder):
        return built_in
    from ..tokenizer import model_names

    if "://" in model:  # it is not quoted, since an address may hold a token
        raise VocabauditError("It names a server. A config cannot make vocabaudit contact a server or the Hub.")
    path = folder / model
    check_inside(path, project)
    if os.path.exists(path):
        for part in _parts_of_model(path):
            check_inside(part, project)
        return load_profile(path)
    # Ollama's store is outside the project, so the built-in profile of the family stands in.
    in_ollama = model_names.parse_ollama_name(model)
    if in_ollama and (profile := model_names.stand_in(in_ollama)):
        return replace(profile, argument=model)
    raise VocabauditError(f"{model!r} is no built-in model and no path beside the config.")


def _parts_of_model(path: Path) -> Iterator[Path]:
    """The other files that may be read for the model at this path. Any of them could be a link."""
    from ..tokenizer.sources import local

    around = [Path(os.path.abspath(path)), *Path(os.path.abspath(path)).parents]
    is_ollamas = any(os.path.isdir(one / "manifests") and os.path.isdir(one / "blobs") for one in around)
    if is_ollamas or local.cached_repo(path):
        raise VocabauditError(f"{os.path.relpath(path)} is in a model store, whose files point at other files.")
    if path.name == local.ADAPTER_CONFIG or path.stem == "adapter_model":
        path = path.parent
        yield path
    if os.path.isdir(path):
        for folder, folders, files in os.walk(path):
            for name in (*folders, *files):
                part = Path(folder, name)
                if part.is_symlink() and part.is_dir():
                    raise VocabauditError(f"{os.path.relpath(part)} is a link to a folder.")
                yield part
    else:
        yield path.with_name(local.first_part(path.name))  # of a GGUF in several parts
