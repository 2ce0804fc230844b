"""A model's weight files, on disk or on the Hub. They are only ever read a range of bytes at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Protocol

import httpx2
import huggingface_hub as hub
from huggingface_hub import errors, utils

from ...core.errors import VocabauditError, brief
from ...core.profile import HubFolder, LocalFolder, Location
from ...support.reading import announce

_RANGE_SECONDS = 60


class NotMeasurableError(VocabauditError):
    """Nothing is damaged, but this model's tokens cannot be scored. The message says why, as a sentence."""


class File(Protocol):
    """`name` is for messages, and `size` is in bytes."""

    name: str
    size: int

    def read(self, start: int, length: int) -> bytes:
        """Exactly these bytes. Raises VocabauditError if there are fewer."""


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
        return _DiskFile(self._path / name)


class _DiskFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.name = str(path)
        with _reading(path):
            self.size = path.stat().st_size
        if not path.is_file():  # a pipe may never end
            raise VocabauditError(f"{path} is not a regular file.")

    def read(self, start: int, length: int) -> bytes:
        announce(self._path)
        with _reading(self._path), self._path.open("rb") as file:
            file.seek(start)
            return _whole(file.read(length), length, self.name)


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
            paths = hub.list_repo_files(repo, revision=revision)
        inside = [path.removeprefix(self._prefix) for path in paths if path.startswith(self._prefix)]
        return sorted(name for name in inside if "/" not in name)

    def open(self, name: str) -> File:
        if name not in self._opened:
            repo, revision, path = self._location.repo, self._location.revision, self._prefix + name
            url = hub.hf_hub_url(repo, path, revision=revision)
            self._opened[name] = self._cached(name) or _RemoteFile(url, f"{repo}/{path}")
        return self._opened[name]

    def _cached(self, name: str) -> File | None:
        cached = hub.try_to_load_from_cache(self._location.repo, self._prefix + name, revision=self._location.revision)
        return _DiskFile(Path(cached)) if isinstance(cached, str) else None


class _NoSuchFileError(VocabauditError):
    """The Hub answered 404."""


class _RemoteFile:
    def __init__(self, url: str, name: str) -> None:
        self._url = url
        self.name = name
        with _fetching(name):
            size = hub.get_hf_file_metadata(url, timeout=_RANGE_SECONDS).size
        if size is None:
            raise VocabauditError(f"The Hub endpoint gives no size for {name}. Download the model and name its folder.")
        self.size = size

    def read(self, start: int, length: int) -> bytes:
        with self._request(start, length) as reply:
            return _whole(next(reply.iter_bytes(length), b""), length, self.name)

    @contextmanager
    def _request(self, start: int, length: int) -> Iterator[httpx2.Response]:
        headers = utils.build_hf_headers() | {"Range": f"bytes={start}-{start + length - 1}"}
        request = hub.get_session().stream(
            "GET", self._url, headers=headers, follow_redirects=True, timeout=_RANGE_SECONDS
        )
        with _fetching(self.name), request as reply:
            if reply.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise _cut_short(self.name)
            utils.hf_raise_for_status(reply)
            if reply.status_code != HTTPStatus.PARTIAL_CONTENT:
                raise VocabauditError("The Hub endpoint does not serve ranges. Download the model and name its folder.")
            yield reply


def _whole(data: bytes, length: int, name: str) -> bytes:
    if len(data) < length:
        raise _cut_short(name)
    return data


def _cut_short(name: str) -> VocabauditError:
    return VocabauditError(f"{name} is cut short. Fetch it again.")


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
    except (OSError, ValueError, httpx2.HTTPError, errors.HfHubHTTPError) as error:
        advice = "Try again, or download the model and name its folder."
        if isinstance(error, errors.HfHubHTTPError) and error.response.status_code == HTTPStatus.NOT_FOUND:
            raise _NoSuchFileError(f"The Hub does not serve {name} (404). {advice}") from error
        raise VocabauditError(f"Cannot fetch {name} from the Hub: {brief(error)}. {advice}") from error
