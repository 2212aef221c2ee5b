"""Saving over a file keeps who may use it, and survives refused and interrupted system calls."""

import os
import shutil
import stat
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import nearmost
from children import in_child, linux_only

pytestmark = linux_only

INDEX = nearmost.Index([[0.0], [1.0]])
ACL, DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"
OWNER, USER, GROUP, NAMED_GROUP, MASK, OTHERS = 1, 2, 4, 8, 16, 32
NO_ID = 2**32 - 1
# These also serve as the numbers of the users' own groups.
ANN, BOB, EVE = 60001, 60002, 60003
ANN_AND_BOB = [(OWNER, 6), (USER, 6, BOB), (GROUP, 0), (MASK, 6), (OTHERS, 0)]


@pytest.fixture
def path():
    """A saved index, in a folder that every user can reach."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        INDEX.save(Path(folder, "saved"))
        yield Path(folder, "saved")


def give(path, owner, group, mode):
    try:
        os.chown(path, owner, group)
    except OSError:
        pytest.skip("this user cannot give files away")
    path.chmod(mode)


def set_acl(path, name, entries):
    packed = b"".join(struct.pack("<HHI", *(*entry, NO_ID)[:3]) for entry in entries)
    try:
        os.setxattr(path, name, struct.pack("<I", 2) + packed)
    except OSError:
        pytest.skip("this file system has no ACLs")


def access(path):
    status = path.stat()
    acl = os.getxattr(path, ACL) if ACL in os.listxattr(path) else None
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode), acl


def succeeds_as(user, work, groups=()):
    def switched():
        os.setgroups(groups)
        os.setgid(user)
        os.setuid(user)
        work()

    return in_child(switched) == 0


def test_root_keeps_the_owner_and_group(path):
    give(path, ANN, BOB, 0o640)
    INDEX.save(path)
    assert access(path) == (ANN, BOB, 0o640, None)


def test_an_acl_is_kept(path):
    set_acl(path, ACL, ANN_AND_BOB)
    before = access(path)
    INDEX.save(path)
    assert access(path) == before


def test_only_a_new_file_inherits_the_default_acl(path):
    path.chmod(0o660)
    set_acl(path.parent, DEFAULT_ACL, ANN_AND_BOB)
    INDEX.save(path)
    assert access(path)[2:] == (0o660, None)
    INDEX.save(path.with_name("new"))
    assert access(path.with_name("new"))[3] is not None


@pytest.mark.parametrize(
    ("owner", "groups", "mode", "expected"),
    [
        (ANN, [ANN], 0o664, (ANN, 0o664)),
        (ANN, [ANN], 0o466, (ANN, 0o444)),
        (BOB, [], 0o664, (BOB, 0o644)),
        (BOB, [], 0o604, (BOB, 0o600)),
    ],
)
def test_nobody_gains_where_the_owner_or_group_is_lost(owner, groups, mode, expected, path):
    give(path, owner, ANN, mode)
    assert succeeds_as(BOB, lambda: INDEX.save(path), groups)
    assert access(path) == (BOB, *expected, None)


def test_an_acl_names_the_owner_that_is_lost(path):
    give(path, ANN, ANN, 0o600)
    set_acl(path, ACL, [(OWNER, 6), (USER, 6, BOB), (GROUP, 4), (MASK, 6), (OTHERS, 0)])
    assert succeeds_as(BOB, lambda: INDEX.save(path))
    assert succeeds_as(EVE, lambda: nearmost.load(path), [ANN])
    assert not succeeds_as(EVE, lambda: nearmost.load(path), [BOB])
    assert succeeds_as(ANN, lambda: INDEX.save(path))


def test_a_folder_that_cannot_be_read(path):
    give(path.parent, ANN, ANN, 0o300)
    assert succeeds_as(ANN, lambda: INDEX.save(path.with_name("new")))
    assert len(nearmost.load(path.with_name("new"))) == 2


# Every other call is interrupted, no mode can be set, and no folder can be flushed. It also ends
# the process if a draft is open to anyone but its owner while it is written.
UNRELIABLE_LIBC = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
int armed;
static int mode_of(long file) { struct stat status; fstat(file, &status); return status.st_mode; }
#define WRAP(name, check)                                               \
  long name(long a, long b, long c) {                                   \
    static int calls;                                                   \
    if (armed && ++calls % 2) return errno = EINTR, -1;                 \
    if (armed) { check; }                                               \
    return ((long (*)(long, long, long))dlsym(RTLD_NEXT, #name))(a, b, c); \
  }
WRAP(open, ) WRAP(open64, ) WRAP(read, )
WRAP(write, if (S_ISREG(mode_of(a)) && mode_of(a) & 077) abort())
WRAP(fsync, if (S_ISDIR(mode_of(a))) return (errno = EINVAL, -1))
WRAP(fchown, return (errno = EPERM, -1))
int fchmod(int file, mode_t mode) { return errno = EPERM, -1; }
"""


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_interrupted_and_refused_calls(path, tmp_path):
    library = str(tmp_path / "unreliable.so")
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library, "-ldl"]
    subprocess.run(command, input=UNRELIABLE_LIBC, text=True, check=True)
    path.chmod(0o644)
    code = f"""
import ctypes, nearmost
index = nearmost.Index([[0], [1], [2]])
ctypes.c_int.in_dll(ctypes.CDLL({library!r}), "armed").value = 1
index.save({str(path)!r})
assert len(nearmost.load({str(path)!r})) == 3
"""
    environment = os.environ | {"LD_PRELOAD": library}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True, capture_output=True)
    assert access(path)[2] == 0o600
    assert os.listdir(path.parent) == [path.name]
