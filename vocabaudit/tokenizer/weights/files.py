"""A model's weight files, on disk or on the Hub. They are only ever read a range of bytes at a time."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Protocol

import huggingface_hub as hub
from huggingface_hub import errors

from ...core.errors import VocabauditError, brief
from ...core.vocabulary import HubFolder, LocalFolder, Location
from ...support.files import announce_read
from ..sources.hub import FAILURES, RANGE_SECONDS, list_files, read_range


class NotMeasurableError(VocabauditError):
    """Nothing is damaged, but this model's tokens cannot be scored. The message says why, as a sentence."""


@dataclass(frozen=True, slots=True)
class File:
    name: str  # for messages
    size: int
    read_up_to: Callable[[int, int], bytes]  # takes a start and a length

    def read(self, start: int, length: int) -> bytes:
        """Exactly these bytes. Raises VocabauditError if there are fewer."""
        data = self.read_up_to(start, length)
        if len(data) < length:
            raise VocabauditError(f"{self.name} is cut short. Fetch it again.")
        return data


class Folder(Protocol):
    def has(self, name: str) -> bool:
        """Whether such a file is directly in the folder."""

    def names(self) -> list[str]:
        """The names of all those files. A mirror of the Hub may refuse this, so ask `has` where the name is known."""

    def open(self, name: str) -> File:
        """One of those files."""


def open_folder(location: Location) -> Folder:
    if isinstance(location, LocalFolder):
        return _DiskFolder(location.path)
    return _RemoteFolder(location)


class _DiskFolder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def has(self, name: str) -> bool:
        return name in self.names()

    def names(self) -> list[str]:
        with _reading(self._path):
            return sorted(path.name for path in self._path.iterdir())

    def open(self, name: str) -> File:
        return _file_on_disk(self._path / name)


class _RemoteFolder:
    def __init__(self, location: HubFolder) -> None:
        self._location = location
        self._prefix = f"{location.subfolder}/" if location.subfolder else ""
        self._opened: dict[str, File] = {}

    def has(self, name: str) -> bool:
        if not re.fullmatch(r"\w[^/\\:]*", name):  # an index may name any path
            return False
        if hub.is_offline_mode():
            return self._cached(name) is not None
        try:
            self.open(name)
        except _NoSuchFileError:
            return False
        return True

    def names(self) -> list[str]:
        repo, revision = self._location.repo, self._location.revision
        if hub.is_offline_mode():
            with _fetching(repo):
                snapshot = hub.snapshot_download(repo, revision=revision, allow_patterns=[], local_files_only=True)
            names = _DiskFolder(Path(snapshot, self._prefix)).names()
            if not any(name.endswith(".safetensors") for name in names):
                raise NotMeasurableError("The weights are not in the Hub's cache, and HF_HUB_OFFLINE is set.")
            return names
        with _fetching(f"the list of {repo}'s files"):
            paths = list_files(repo, revision)
        inside = [path.removeprefix(self._prefix) for path in paths if path.startswith(self._prefix)]
        return sorted(name for name in inside if "/" not in name)

    def open(self, name: str) -> File:
        if name not in self._opened:
            repo, revision, path = self._location.repo, self._location.revision, self._prefix + name
            url = hub.hf_hub_url(repo, path, revision=revision)
            self._opened[name] = self._cached(name) or _file_on_hub(url, f"{repo}/{path}")
        return self._opened[name]

    def _cached(self, name: str) -> File | None:
        cached = hub.try_to_load_from_cache(self._location.repo, self._prefix + name, revision=self._location.revision)
        return _file_on_disk(Path(cached)) if isinstance(cached, str) else None


class _NoSuchFileError(VocabauditError):
    """The Hub answered 404."""


def _file_on_disk(path: Path) -> File:
    def read_up_to(start: int, length: int) -> bytes:
        announce_read(path)
        with _reading(path), path.open("rb") as file:
            file.seek(start)
            return file.read(length)

    with _reading(path):
        size = path.stat().st_size
    if not path.is_file():  # a pipe may never end
        raise VocabauditError(f"{path} is not a regular file.")
    return File(str(path), size, read_up_to)


def _file_on_hub(url: str, name: str) -> File:
    def read_up_to(start: int, length: int) -> bytes:
        with _fetching(name):
            return read_range(url, start, length)

    with _fetching(name):
        size = hub.get_hf_file_metadata(url, timeout=RANGE_SECONDS).size
    if size is None:
        raise VocabauditError(f"The Hub endpoint gives no size for {name}. Download the model and name its folder.")
    return File(name, size, read_up_to)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise VocabauditError(f"Cannot read {path}: {brief(error)}.") from error


@contextmanager
def _fetching(name: str) -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        advice = "Try again, or download the model and name its folder."
        if isinstance(error, errors.HfHubHTTPError) and error.response.status_code == HTTPStatus.NOT_FOUND:
            raise _NoSuchFileError(f"The Hub does not serve {name} (404). {advice}") from error
        raise VocabauditError(f"Cannot fetch {name} from the Hub: {brief(error)}. {advice}") from error
