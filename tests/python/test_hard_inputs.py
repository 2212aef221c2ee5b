"""Small examples worked by hand, and inputs that other libraries get wrong."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearmost
from oracle import Oracle, assert_same

SIX = [[8, 6], [5, 2], [3, 0], [0, 0], [1, 8], [6, 9]]
EIGHT = [[0, 0], [0, 1], [1, 0], [1, 1], [10, 10], [10, 11], [11, 10], [11, 11]]


@pytest.fixture(params=["brute", "kd_tree", "ball_tree", "auto"])
def build(request):
    return partial(nearmost.Index, algorithm=request.param)


@pytest.mark.parametrize(
    ("options", "indices", "distances"),
    [
        ({}, [1, 2, 3], np.sqrt([5, 9, 18])),
        ({"metric": "manhattan"}, [1, 2, 3], [3, 3, 6]),
        ({"metric": "minkowski", "p": 3}, [1, 2, 3], np.cbrt([9, 27, 54])),
        ({"metric": "cosine"}, [0, 5, 1], 1 - np.array([14, 15, 7]) / np.sqrt([200, 234, 58])),
    ],
)
def test_six_rows(build, options, indices, distances):
    found = build(SIX, leaf_size=1, **options).query([3, 3], 3)
    assert found.indices.tolist() == indices
    assert_allclose(found.distances, distances, rtol=1e-13)


def test_six_rows_search_themselves(build):
    distances, indices = build(SIX).query(k=3)
    assert indices[0].tolist() == [5, 1, 4]
    assert_array_equal(distances[0], np.sqrt([13, 25, 53]))


@pytest.mark.parametrize("leaf_size", [1, 2, 4])
def test_eight_rows(build, leaf_size):
    distances, indices = build(EIGHT, leaf_size=leaf_size).query([[0.2, 0.1], [10.2, 10.1]], 3)
    assert indices.tolist() == [[0, 2, 1], [4, 6, 5]]
    assert_allclose(distances, np.sqrt([[0.05, 0.65, 0.85]] * 2), rtol=1e-13)


def test_a_column_of_timestamps(build, rng):
    points = rng.random((300, 16))
    points[:, 5] += 1.7e9
    data, queries = points[:200], points[200:]
    assert_same(build(data).query(queries, 5), Oracle(data, queries).query(5))


def test_equal_rows_are_at_exactly_zero(build, rng):
    data = rng.random((200, 20))
    assert_same(build(data).query(data.copy()), (np.zeros((200, 1)), np.arange(200)[:, None]))


def test_ties_go_to_the_lower_rows(build):
    grid = np.argwhere(np.ones((10, 10)))
    assert build(grid, leaf_size=2).query([4.5, 4.5], 2).indices.tolist() == [44, 45]


@pytest.mark.parametrize("columns", [3, 30])
def test_a_returned_distance_works_as_a_radius(build, rng, columns):
    index, queries = build(rng.random((500, columns))), rng.random((200, columns))
    distances, indices = index.query(queries, 4)
    radius = distances[:, -1]
    assert_array_equal(index.query_radius(queries, radius=radius).indices, indices.ravel())
    assert_array_equal(index.count_radius(queries, radius=radius), 4)
    assert_array_equal(index.count_radius(queries, radius=np.nextafter(radius, 0)), 3)


def test_a_large_power(build):
    index = build([[30, 0], [20, 0], [10, 0]], metric="minkowski", p=400)
    assert_same(index.query([0, 0]), ([10.0], [2]))


@pytest.mark.parametrize("scale", [2.0**-700, 2.0**700])
def test_units_do_not_matter(build, rng, scale):
    data = rng.random((300, 4))
    expected, found = build(data).query(k=5), build(data * scale).query(k=5)
    assert_array_equal(found.indices, expected.indices)
    assert_allclose(found.distances / scale, expected.distances, rtol=1e-15)


def test_a_nan_is_named(build, rng):
    data = rng.random((200, 4))
    data[137, 2] = np.nan
    with pytest.raises(ValueError, match="NaN in the data at row 137, column 2"):
        build(data)
    with pytest.raises(ValueError, match="NaN in the queries at row 137, column 2"):
        build(data[:100]).query(data)


@pytest.mark.parametrize("dtype", ["float64", "float32", "uint8"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_overwriting_the_array_changes_nothing(build, rng, metric, dtype):
    data, queries = (rng.random((200, 4)) * 200).astype(dtype), rng.random((20, 4)) * 200
    expected = Oracle(data, queries, metric=metric).query(3)
    index = build(data, metric=metric)
    data[:] = 0
    assert_same(index.query(queries, 3), expected)


@pytest.mark.parametrize(
    ("places", "latitude"),
    [([[60, 103], [62, 100]], "60"), (np.radians([[103, 60], [100, 62]]), "1.797")],
    ids=["degrees", "longitude first"],
)
def test_haversine_names_a_latitude_out_of_range(build, places, latitude):
    with pytest.raises(ValueError, match=f"latitude {latitude}.* out of range"):
        build(places, metric="haversine")


def test_haversine_takes_a_float32_pole(build):
    places = np.float32([[np.pi / 2, 0], [0, 0], [-np.pi / 2, 1]])
    distances, indices = build(places, metric="haversine").query(places[0], 3)
    assert indices.tolist() == [0, 1, 2]
    assert_allclose(distances, [0, np.pi / 2, np.pi], rtol=1e-6)


def test_threads_share_an_index(build, rng):
    index, batches = build(rng.random((3000, 6))), rng.random((16, 200, 6))
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(partial(index.query, k=5), batches))
    for queries, found in zip(batches, answers, strict=True):
        assert_same(found, index.query(queries, 5, threads=1))
