"""A saved, pickled or copied index gives the same bits."""

import copy
import pickle
from itertools import product

import joblib
import numpy as np
import pytest
from scipy import sparse

import nearmost
from children import IS_WINDOWS, linux_only
from oracle import assert_same
from saved_cases import CASES, IN_VERSION_1, SAVED, build, build_dynamic, points
from saved_format import pack, unpack


def answers(index, queries):
    radius = float(np.nanmedian(index.query(queries, 3).distances))
    return [
        *index.query(queries, 5),
        *index.query(k=4, traversal="dual_tree"),
        *index.query(queries, 2, allowed=np.arange(len(index)) % 3 == 0),
        *index.query_radius(queries, radius=radius),
        *index.query_pairs(radius=radius),
        index.count_radius(radius=radius),
    ]


def assert_twins(found, expected, queries):
    assert found.shape == expected.shape
    assert (found.metric, found.algorithm) == (expected.metric, expected.algorithm)
    for ours, theirs in zip(answers(found, queries), answers(expected, queries), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def is_mapped(path):
    with open("/proc/self/maps") as maps:
        return str(path) in maps.read()


@pytest.mark.parametrize("name", CASES)
def test_every_way_of_copying_gives_the_same_bits(name, tmp_path):
    index = build(name)
    index.save(tmp_path / "saved")
    joblib.dump(index, tmp_path / "dumped")
    for twin in (
        nearmost.load(tmp_path / "saved"),
        nearmost.load(tmp_path / "saved", mmap=True),
        pickle.loads(pickle.dumps(index)),
        copy.deepcopy(index),
        joblib.load(tmp_path / "dumped", mmap_mode="r"),
    ):
        assert_twins(twin, index, CASES[name][1])
        twin.save(tmp_path / "again")
        assert (tmp_path / "again").read_bytes() == (tmp_path / "saved").read_bytes()


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize(
    ("version", "name"), [*product(["v1"], IN_VERSION_1), *product(["v2"], CASES)]
)
def test_files_of_every_version_open(version, name, mmap):
    loaded = nearmost.load(SAVED / version / f"{name}.nearmost", mmap=mmap)
    assert_twins(loaded, build(name), CASES[name][1])


def test_saved_groups_and_ids_open():
    grouped = nearmost.load(SAVED / "v2" / "kd_groups.nearmost")
    assert set(grouped.query(points(1, 3), 10, query_groups="c").indices[0] % 4) == {3}
    loaded = nearmost.load(SAVED / "v2" / "dynamic.nearmost")
    assert_same(loaded.query(k=3, match="other"), build_dynamic().query(k=3, match="other"))
    assert loaded.add([0, 0, 0], groups=1) == 81


@pytest.mark.parametrize("name", CASES)
def test_files_and_pickles_follow_the_documented_format(name, tmp_path):
    build(name).save(tmp_path / "saved")
    file = (tmp_path / "saved").read_bytes()
    assert pack(unpack(file)) == file
    sections = {key: value for key, value in unpack(file).items() if key != "group_names"}
    assert pack(sections) in pickle.dumps(build(name))


def test_a_loaded_scan_plans_its_filters():
    data = np.random.default_rng(0).normal(size=(20_000, 32))
    index = nearmost.Index(data, algorithm="brute")
    stats = nearmost.Stats()
    assert_same(copy.deepcopy(index).query(data[:200], 5, stats=stats), index.query(data[:200], 5))
    assert 0 < stats.measured < stats.distances / 50


@pytest.mark.parametrize(
    "data",
    [np.ones((1, 1)), np.zeros((9, 2)), sparse.csr_array((5, 3)), sparse.eye_array(5, 2**40)],
    ids=["one value", "zeros", "no stored value", "wide"],
)
@pytest.mark.parametrize("metric", ["euclidean", "inner_product"])
@pytest.mark.parametrize("algorithm", ["brute", "kd_tree", "ball_tree"])
def test_degenerate_data(data, metric, algorithm):
    index = nearmost.Index(data, metric=metric, algorithm=algorithm)
    assert_same(copy.deepcopy(index).query(data), index.query(data))


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
def test_a_copy_of_a_borrowing_index_owns_its_rows(algorithm):
    data = np.asfortranarray(points(80, 4))[::-2]
    twin = copy.deepcopy(nearmost.Index(data, metric="cosine", algorithm=algorithm, copy=False))
    expected = nearmost.Index(data, metric="cosine", algorithm=algorithm)
    data[:] = 1
    assert_twins(twin, expected, points(5, 4))


def test_out_of_band_buffers_may_be_reused():
    index, buffers = build("kd_euclidean"), []
    message = pickle.dumps(index, protocol=5, buffer_callback=buffers.append)
    received = [bytearray(buffer) for buffer in buffers]
    twin = pickle.loads(message, buffers=received)
    np.frombuffer(received[0], np.uint8)[:] = 255
    assert_twins(twin, index, points(5, 3))


@pytest.mark.parametrize(("mode", "shared"), [("r", True), ("r+", False)])
@linux_only
def test_only_a_read_only_joblib_map_is_shared(mode, shared, tmp_path):
    joblib.dump(build("kd_euclidean"), tmp_path / "dumped")
    twin = joblib.load(tmp_path / "dumped", mmap_mode=mode)
    assert is_mapped(tmp_path / "dumped") == shared
    del twin
    assert not is_mapped(tmp_path / "dumped")


@linux_only
def test_a_mapped_index_outlives_the_replacement_of_its_file(tmp_path):
    build("kd_euclidean").save(tmp_path / "saved")
    mapped = nearmost.load(tmp_path / "saved", mmap=True)
    build("scan_bytes").save(tmp_path / "saved")
    assert_twins(mapped, build("kd_euclidean"), points(5, 3))
    assert is_mapped(tmp_path / "saved")
    del mapped
    assert not is_mapped(tmp_path / "saved")


@pytest.mark.skipif(not IS_WINDOWS, reason="only Windows refuses")
def test_a_mapped_file_cannot_be_replaced_on_windows(tmp_path):
    build("kd_euclidean").save(tmp_path / "saved")
    mapped = nearmost.load(tmp_path / "saved", mmap=True)
    with pytest.raises(PermissionError, match="saved"):
        build("scan_bytes").save(tmp_path / "saved")
    assert_twins(mapped, build("kd_euclidean"), points(5, 3))
    assert [path.name for path in tmp_path.iterdir()] == ["saved"]
    del mapped
    build("scan_bytes").save(tmp_path / "saved")
    assert nearmost.load(tmp_path / "saved").algorithm == "brute"


def scaled_gap(a, b, scale):
    return scale * np.abs(a - b).sum()


@pytest.mark.parametrize("algorithm", ["brute", "ball_tree"])
def test_a_callable_pickles_but_is_not_saved(algorithm, tmp_path):
    index = nearmost.Index(
        points(20, 3), metric=scaled_gap, metric_params={"scale": 3}, algorithm=algorithm
    )
    assert_same(pickle.loads(pickle.dumps(index)).query(k=3), index.query(k=3))
    with pytest.raises(ValueError, match=r"callable.*pickle"):
        index.save(tmp_path / "saved")
    assert not any(tmp_path.iterdir())


class Labelled(nearmost.Index):
    label = None


def test_a_subclass_keeps_its_attributes():
    index = Labelled(points(9, 2))
    index.label = "towns"
    twin = pickle.loads(pickle.dumps(index))
    assert (type(twin), twin.label) == (Labelled, "towns")
