"""A file that is replaced keeps who may read and write it."""

import errno
import os
import struct
import sys

import pytest

from vocabaudit.core.errors import VocabauditError
from vocabaudit.support.files import write_atomic

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Python reaches ACLs only on Linux")

ACCESS, DEFAULT = "system.posix_acl_access", "system.posix_acl_default"
# As Linux stores u::rw, u:1234:rw, g::-, m::rw, o::-
ENTRIES = [(0x01, 6, -1), (0x02, 6, 1234), (0x04, 0, -1), (0x10, 6, -1), (0x20, 0, -1)]
ACL = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in ENTRIES)


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "a"
    path.write_bytes(b"old")
    path.chmod(0o640)
    return path


def test_an_acl_is_kept(file):
    os.setxattr(file, ACCESS, ACL)
    write_atomic(file, [b"new"])
    assert (file.read_bytes(), os.getxattr(file, ACCESS)) == (b"new", ACL)


def test_a_folders_default_acl_widens_neither_the_file_nor_its_draft(file):
    def chunks():
        (draft,) = file.parent.glob(".vocabaudit-*")
        assert draft.stat().st_mode & 0o077 == 0
        yield b"new"

    os.setxattr(file.parent, DEFAULT, ACL)
    write_atomic(file, chunks())
    assert (ACCESS in os.listxattr(file), file.stat().st_mode & 0o777) == (False, 0o640)
    write_atomic(file.with_name("new"), [b"new"])
    assert ACCESS in os.listxattr(file.with_name("new"))


def refuse(*_):
    raise PermissionError(errno.EPERM, "refused")


def test_a_write_that_would_lose_the_acl_does_not_happen(file, monkeypatch):
    os.setxattr(file, ACCESS, ACL)
    monkeypatch.setattr(os, "setxattr", refuse)
    with pytest.raises(VocabauditError, match="access control list"):
        write_atomic(file, [b"new"])
    assert (file.read_bytes(), os.listdir(file.parent)) == (b"old", ["a"])


def test_a_write_that_would_lose_the_owner_does_not_happen(file, monkeypatch):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    os.chown(file, 1234, 4321)
    monkeypatch.setattr(os, "fchown", refuse)
    with pytest.raises(VocabauditError, match="owner"):
        write_atomic(file, [b"new"])
    assert file.read_bytes() == b"old"
