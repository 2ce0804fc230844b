"""A Hub on loopback, and the real client aimed at it from this process."""

import hashlib
import re
from pathlib import Path

import pytest
from builders import cli
from huggingface_hub import constants

COMMIT = "a" * 40
TOKEN = "hf_secret"


class FakeHub:
    """Serves one repository. `log` has the verb, path, range and key of each request."""

    def __init__(self, files, lists=True, serves_ranges=True):
        self.files, self.lists, self.serves_ranges, self.log = files, lists, serves_ranges, []

    def __call__(self, request):
        path = request.path.partition("?")[0]
        self.log.append((request.command, path, request.headers["Range"], request.headers["Authorization"]))
        if "/tree/" in path and self.lists:
            return 200, [{"type": "file", "path": name, "size": len(data)} for name, data in self.files.items()]
        data = self.files.get(path.partition("/resolve/")[2].partition("/")[2])
        if data is None:
            return 404, b""
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers["Range"] or "")
        if span and self.serves_ranges:
            return (206, data[int(span[1]) : int(span[2]) + 1]) if int(span[1]) < len(data) else (416, b"")
        return 200, data, {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(data).hexdigest()}

    def ranges(self):
        return [span for _, _, span, _ in self.log if span]


def audit_on_hub(url, *arguments, cache="cache", offline=False):
    """Runs `audit` against the Hub at `url`. The library reads its settings on import, so they are replaced there."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_ENDPOINT", url)
        patch.setenv("HF_TOKEN", TOKEN)
        patch.setattr(constants, "ENDPOINT", url)
        patch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        patch.setattr(constants, "HF_HUB_CACHE", str(Path(cache).absolute()))
        patch.setattr(constants, "HF_HUB_OFFLINE", offline)
        patch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)  # it keeps a file in the developer's home
        return cli("audit", *(arguments or ["org/model"]), "--format", "json")
