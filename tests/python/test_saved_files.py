"""Damaged files, paths as users hold them, and saves that are cut short."""

import errno
import gzip
import os
import pickle
import signal
import stat
import struct
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import nearmost
from children import IS_WINDOWS, in_child, posix_only
from oracle import assert_same
from saved_cases import CASES, build, build_dynamic, points
from saved_format import SUMMARY, SUMMARY_FIELDS, pack, poisoned, unpack


@pytest.fixture
def path(tmp_path):
    return tmp_path / "towns.nearmost"


def saved(name, path):
    build(name).save(path)
    return path.read_bytes()


def refusal(path, file, **options):
    path.unlink()  # some file systems flush a file that is overwritten
    path.write_bytes(file)
    with pytest.raises(ValueError, match=path.name) as raised:
        nearmost.load(path, **options)
    return str(raised.value)


def test_every_altered_byte_is_refused(path):
    file = saved("kd_repeats", path)
    for at in range(len(file)):
        refusal(path, file[:at] + bytes([file[at] ^ 1 << at % 8]) + file[at + 1 :])


@pytest.mark.parametrize("mmap", [False, True])
def test_a_refusal_names_its_cause(path, mmap):
    file = saved("kd_euclidean", path)
    for cause, other in [
        *(("truncated", file[:size]) for size in (0, 5, 63, 64, 1000, len(file) - 1)),
        ("version 3, which is newer", pack(unpack(file), version=3)),
        (f"instead of {len(file)}", file + b"\n"),
        ("not a saved index", gzip.compress(file)),
        ("not a saved index", pickle.dumps(build("kd_euclidean"))),
        ("table fails its checksum", file.replace(b"tree.order", b"tree.older")),
        ("'metric' fails its checksum", file.replace(b"euclidean", b"manhattan")),
    ]:
        assert cause in refusal(path, other, mmap=mmap)


def test_a_dynamic_index_with_extreme_values_is_refused_or_works(path):
    build_dynamic().save(path)
    file, random, searched = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(200):
        path.unlink()
        path.write_bytes(poisoned(file, random))
        with suppress(ValueError):
            index = nearmost.load(path)
            assert set(index.query(k=3).indices.flat) <= {*index.ids, nearmost.NO_ID}
            searched += 1
    assert searched > 0


def test_a_map_trusts_the_arrays(path):
    file = saved("scan_bytes", path)
    assert "'rows.values' fails its checksum" in refusal(path, file[:-100] + bytes(100))
    assert len(nearmost.load(path, mmap=True)) == 40


def test_an_altered_pickle_is_refused():
    with pytest.raises(ValueError, match="fails its checksum"):
        pickle.loads(pickle.dumps(build("kd_euclidean")).replace(b"euclidean", b"manhattan"))


def summary(**changes):
    def edit(sections):
        fields = dict(zip(SUMMARY_FIELDS, SUMMARY.unpack(sections["index"]), strict=True))
        sections["index"] = SUMMARY.pack(*(fields | changes).values())

    return edit


def poke(name, offset, kind, value):
    return lambda sections: struct.pack_into(f"<{kind}", sections[name], offset, value)


def replace(name, contents):
    return lambda sections: sections.update({name: contents})


def correlation_in_many_columns(sections):
    summary(columns=2**40)(sections)
    sections["metric"] = b"correlation"


@pytest.mark.parametrize(
    ("name", "edit", "cause"),
    [
        ("kd_euclidean", summary(rows=0), "0 rows"),
        ("kd_euclidean", summary(rows=41), "'tree.order' has 160 bytes instead of 164"),
        ("kd_euclidean", summary(columns=2**61 + 3), "columns"),
        ("kd_euclidean", summary(leaf_size=0), "leaf size of 0"),
        ("kd_euclidean", summary(scale=3), "scale is 3"),
        ("kd_euclidean", summary(algorithm=3), "'tree.boxes' has"),
        ("kd_euclidean", summary(algorithm=9), "algorithm"),
        ("kd_euclidean", poke("tree.nodes", 24 + 12, "I", 41), "node 1 is"),
        ("kd_euclidean", poke("tree.nodes", 16, "I", 3), "node 0 is"),
        ("kd_euclidean", poke("tree.order", 0, "I", 40), "row 40 is"),
        ("kd_euclidean", replace("tree.order", bytes(160)), "row 0 is repeated"),
        ("kd_euclidean", replace("tree.nodes", bytes(48)), "2 nodes"),
        ("kd_euclidean", poke("tree.points", 8, "d", np.nan), "not finite"),
        ("kd_euclidean", replace("metric", b"canberra"), "cannot bound"),
        ("kd_euclidean", replace("metric", b"os.system"), "unknown metric"),
        ("kd_euclidean", replace("metric", b"\x1b[2J"), "not a word"),
        ("kd_cosine", lambda sections: sections.pop("rows.values"), "'rows.values' has 0"),
        ("kd_periodic", replace("metric.box_size", bytes(8)), "box_size has 1 values"),
        ("kd_periodic", replace("metric.extent", bytes(8)), "extent must have 6 values"),
        ("kd_mahalanobis", lambda sections: sections.pop("metric.factor"), "VI"),
        ("scan_bytes", summary(element=0), "'rows.values' has"),
        ("sparse_cosine", poke("rows.offsets", 8, "q", 10**9), "do not ascend"),
        ("sparse_cosine", poke("rows.offsets", 320, "q", 10**9), "do not end"),
        ("sparse_cosine", poke("rows.indices", 0, "q", 20), "column 20"),
        ("sparse_cosine", poke("index", 8, "q", -1), "columns"),
        ("sparse_chebyshev", correlation_in_many_columns, "columns"),
        ("precomputed", poke("rows.values", 4, "f", np.nan), "NaN"),
    ],
)
def test_nonsense_with_right_checksums_is_refused(name, edit, cause, path):
    sections = unpack(saved(name, path))
    edit(sections)
    assert cause in refusal(path, pack(sections))


@pytest.mark.parametrize("name", CASES)
def test_extreme_values_with_right_checksums_cannot_derail_a_search(name, path):
    file, random, searched = saved(name, path), np.random.default_rng(0), 0
    for _ in range(60):
        path.unlink()
        path.write_bytes(poisoned(file, random))
        with suppress(ValueError):
            index = nearmost.load(path)
            for way in "depth_first", "best_first", "dual_tree":
                assert set(index.query(k=3, traversal=way).indices.flat) <= set(range(41))
            assert set(index.query_radius(CASES[name][1], radius=0.5).indices) <= set(range(40))
            searched += 1
    assert searched > 0


# Other systems refuse a name that is not Unicode, or so long a path.
LINUX_NAMES = ["\udcff", "x" * 255] if sys.platform == "linux" else []


@pytest.mark.parametrize("form", [str, os.fsencode, Path])
@pytest.mark.parametrize("name", ["a b", "städte 東京", "~/home", "./-n", *LINUX_NAMES])
def test_paths(name, form, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("USERPROFILE" if IS_WINDOWS else "HOME", str(tmp_path))
    build("kd_euclidean").save(form(name))
    assert os.listdir(tmp_path) == [Path(name).name]
    assert len(nearmost.load(form(name))) == 40
    assert "truncated" in refusal(tmp_path / Path(name).name, b"NEARMOST")


@pytest.mark.parametrize("use", [nearmost.load, build("kd_euclidean").save], ids=["load", "save"])
def test_bad_paths(use, tmp_path):
    for path, error, cause in [
        (tmp_path / "absent" / "東京", FileNotFoundError, "absent.+東京"),
        (tmp_path, IsADirectoryError, tmp_path.name),
        (f"{tmp_path}/absent/", FileNotFoundError, "absent"),
        ("", ValueError, "empty"),
        (f"{tmp_path}/a\0b", ValueError, "null"),
        (3, TypeError, "PathLike"),
    ]:
        with pytest.raises(error, match=cause):
            use(path)
    assert not os.listdir(tmp_path)


@posix_only
def test_a_pipe_is_refused(path):
    os.mkfifo(path)
    for use in nearmost.load, build("kd_euclidean").save:
        with pytest.raises(ValueError, match="not a regular file"):
            use(path)
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("exists", [False, True])
@posix_only
def test_a_link_is_followed(exists, path, tmp_path):
    if exists:
        path.touch()
    (tmp_path / "link").symlink_to(path.name)
    build("kd_euclidean").save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert len(nearmost.load(path)) == 40


@posix_only
def test_permissions_are_the_usual_ones_or_the_old_ones(path, tmp_path):
    saved("kd_euclidean", path)
    (tmp_path / "usual").touch()
    assert path.stat().st_mode == (tmp_path / "usual").stat().st_mode
    path.chmod(0o600)
    saved("kd_euclidean", path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@posix_only
def test_a_failed_write_leaves_the_old_file_and_nothing_else(path):
    old = saved("kd_euclidean", path)

    def fill_the_disk():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        with pytest.raises(OSError, match=path.name) as raised:
            nearmost.Index(points(1000, 3)).save(path)
        assert raised.value.errno == errno.EFBIG

    assert in_child(fill_the_disk) == 0
    assert path.read_bytes() == old
    assert os.listdir(path.parent) == [path.name]


@posix_only
def test_a_kill_in_mid_write_leaves_the_old_file(path):
    saved("kd_euclidean", path)

    def die_after_4096_bytes():
        import resource

        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        nearmost.Index(points(1000, 3)).save(path)

    assert in_child(die_after_4096_bytes) == -signal.SIGXFSZ
    assert_same(nearmost.load(path).query(), build("kd_euclidean").query())
