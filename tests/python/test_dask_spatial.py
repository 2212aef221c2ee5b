"""Spatial shards give the bits of a single index, and a query visits only those near it."""

from typing import NamedTuple

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.sparse

import nearmost
import nearmost.dask
from nearmost.dask import ShardedIndex, _partition, _routing
from oracle import Oracle, assert_same

SHARDS = 6


class Work(NamedTuple):
    shuffled: list  # The rows of each message of the shuffle.
    built: list  # The rows of each shard.
    visits: list  # How many queries each search of a shard had.


@pytest.fixture
def work(monkeypatch):
    """Records what the spatial plan does, on a scheduler that runs in this process."""
    work = Work([], [], [])

    def spy(module, name, note):
        original = getattr(module, name)

        def noted(*arguments, **options):
            note(*arguments)
            return original(*arguments, **options)

        monkeypatch.setattr(module, name, noted)

    spy(_partition, "pack", lambda sent, _: work.shuffled.extend(r for _, r in sent.values()))
    spy(_partition, "SpatialShard", lambda index, *_: work.built.append(len(index)))
    for name in ("_nearest_in_shard", "_count_in_shard"):
        spy(_routing, name, lambda _, rows, __: work.visits.append(len(rows)))
    with dask.config.set(scheduler="sync"):
        yield work


def chunked(rows, chunks=SHARDS):
    return da.from_array(rows, (-(-len(rows) // chunks), -1))


def spatial_index(rows, **options):
    index = ShardedIndex(chunked(rows), **options)
    assert index.plan == "spatial"
    return index.persist()


def assert_searches_agree(rows, queries, k=5, **metric):
    """Each radius is a k-th distance, so that a row lies exactly on it."""
    index, oracle = spatial_index(rows, **metric), Oracle(rows, queries, **metric)
    asked = None if queries is None else chunked(queries, 2)
    expected = oracle.query(k)
    radii = expected[0][:, -1]
    *found, counts = dask.compute(*index.query(asked, k), index.count_radius(asked, radius=radii))
    assert_same([*found, counts], [*expected, oracle.count_radius(radii)])


@pytest.mark.parametrize(
    "metric",
    [
        {},
        {"metric": "sqeuclidean"},
        {"metric": "manhattan"},
        {"metric": "chebyshev"},
        {"metric": "minkowski", "p": 3, "metric_params": {"w": [0.01, 7]}},
        {"metric": "minkowski", "p": np.inf, "metric_params": {"w": [0, 0.1]}},
        {"metric": "seuclidean", "metric_params": {"V": [50, 0.3]}},
        {"box_size": 2.3},
        {"box_size": [1e17, 0], "metric": "manhattan"},
    ],
    ids=str,
)
def test_ties_across_borders_under_each_norm(rng, work, metric):
    rows, queries = (rng.integers(-n, n, (size, 2)) / 10 for n, size in ((15, 900), (20, 150)))
    assert_searches_agree(rows, queries, **metric)
    assert 0 < sum(work.visits) < 2 * len(queries) * (SHARDS - 1)


@pytest.mark.parametrize(("metric", "unit"), [("haversine", np.pi / 180), ("great_circle", 1)])
def test_poles_and_the_antimeridian(rng, work, metric, unit):
    rows, queries = (rng.integers((-9, -35), (10, 36), (n, 2)) * 10.0 * unit for n in (900, 100))
    assert_searches_agree(rows, queries, metric=metric)
    assert 0 < sum(work.visits) < 2 * len(queries) * 2


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
@pytest.mark.parametrize("unit", [5e-324, 1e-162, 1e153, 1e307])
def test_distances_that_underflow_or_overflow(rng, work, metric, unit):
    rows = rng.integers(-15, 15, (900, 2)) * unit
    assert_searches_agree(rows, rng.integers(-17, 17, (40, 2)) * unit, metric=metric)


@pytest.mark.parametrize("share", [0.01, 0.6])
@pytest.mark.parametrize("max_distance", [np.inf, 2])
def test_a_self_search_with_a_mask(rng, work, share, max_distance):
    rows, allowed = rng.integers(0, 12, (900, 2)), rng.random(900) < share
    index, oracle = spatial_index(rows), Oracle(rows)
    mask = da.from_array(allowed, 77)
    assert_same(
        dask.compute(*index.query(k=4, allowed=mask, max_distance=max_distance)),
        oracle.query(4, allowed=allowed, max_distance=max_distance),
    )
    counts = index.count_radius(radius=max_distance, allowed=mask)
    assert_same(dask.compute(counts), [oracle.count_radius(max_distance, allowed=allowed)])


def test_uneven_chunks_small_groups_and_k_above_a_shard(rng, work):
    rows, queries = rng.random((900, 2)), rng.random((50, 2))
    index = ShardedIndex(da.from_array(rows, ((1, 0, 600, 9, 290), 1)))
    with dask.config.set({"array.chunk-size": "16KiB"}):
        found = index.query(da.from_array(queries, (10, 2)), 400)
    assert_same(dask.compute(*found), Oracle(rows, queries).query(400))
    assert max(work.visits) <= 20


@pytest.mark.parametrize("queries", [np.ones(2), np.empty((0, 2))])
def test_results_have_the_usual_shapes(rng, work, queries):
    rows = rng.random((900, 2))
    index, alone = spatial_index(rows), nearmost.Index(rows)
    lazy = *index.query(queries, 2), index.count_radius(queries, radius=0.2)
    expected = *alone.query(queries, 2), alone.count_radius(queries, radius=0.2)
    assert [(a.shape, a.dtype) for a in lazy] == [(a.shape, a.dtype) for a in expected]
    assert_same(dask.compute(*lazy), expected)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int8])
def test_rows_are_shuffled_once_in_their_own_dtype(rng, work, dtype):
    rows = rng.uniform(-100, 100, (3000, 2)).astype(dtype)
    lazy = nearmost.dask.knn(chunked(rows), chunked(rows[:400], 3), 3)
    assert not work.shuffled
    assert_same(dask.compute(*lazy), Oracle(rows, rows[:400]).query(3))
    assert {part.dtype for part in work.shuffled} == {rows.dtype}
    assert sum(map(len, work.shuffled)) == len(rows)
    assert sum(work.visits) < 1.3 * 400


def test_tiles_are_not_shuffled(rng, work):
    corners = rng.permutation([(x, y) for x in range(3) for y in range(2)])
    rows = np.concatenate([corner + 1.02 * rng.random((150, 2)) for corner in corners])
    assert_same(dask.compute(*nearmost.dask.knn(chunked(rows), k=3)), Oracle(rows).query(3))
    assert (work.shuffled, work.built) == ([], [150] * SHARDS)
    assert sum(work.visits) < 1.5 * len(rows)


@pytest.mark.parametrize("spread", [0, 1e-9], ids=["duplicates", "cluster"])
@pytest.mark.parametrize("share", [0.7, 1])
def test_no_shard_is_overloaded(rng, work, spread, share):
    rows = rng.random((12_000, 2))
    crowded = rng.random(len(rows)) < share
    rows[crowded] = 0.5 + spread * rows[crowded]
    found = dask.compute(*nearmost.dask.knn(chunked(rows), k=3))
    assert_same(found, nearmost.knn(rows, k=3))
    assert max(work.built + work.visits) < 1.25 * len(rows) / SHARDS
    assert sum(work.visits) < 1.3 * len(rows)


def test_a_persisted_index_is_built_once(rng, work):
    rows = rng.normal(size=(900, 2)) * [1, 1e3]
    index = spatial_index(rows, metric="seuclidean")
    for queries in (rows[:20] * 1.01, None):
        distances, indices = dask.compute(*index.query(queries, 3))
        expected = nearmost.knn(rows, queries, 3, metric="seuclidean")
        np.testing.assert_array_equal(indices, expected.indices)
        np.testing.assert_allclose(distances, expected.distances, rtol=1e-10)
    assert len(work.built) == SHARDS


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (da.ones((9000, 32), chunks=(1000, -1)), {}),
        (da.ones((9000, 2), chunks=-1), {}),
        (da.ones((9000, 2), chunks=(10, -1)), {}),
        (da.ones((9000, 2), chunks=1000).map_blocks(scipy.sparse.csr_array), {}),
        (da.ones((9000, 2), chunks=1000), {"metric": "canberra"}),
        (da.ones((9000, 2), chunks=1000), {"metric": "minkowski", "p": 0.5}),
        (da.ones((9000, 2), chunks=1000), {"metric": lambda a, b: 0}),
    ],
)
def test_where_boxes_cannot_prune_every_shard_is_visited(data, options):
    assert ShardedIndex(data, **options).plan == "broadcast"


def test_a_few_queries_do_not_pay_for_a_shuffle(rng, work):
    rows = rng.random((900, 2))
    found = dask.compute(*nearmost.dask.knn(chunked(rows), rows[:5], 2))
    assert_same(found, Oracle(rows, rows[:5]).query(2))
    assert not work.built


@pytest.mark.parametrize(
    ("metric", "value", "message"),
    [("euclidean", np.nan, "at row 747, column 0"), ("haversine", 2, "in row 747")],
)
def test_a_bad_value_is_named_by_its_global_row(rng, work, metric, value, message):
    rows = rng.random((900, 2))
    spoiled = rows.copy()
    spoiled[747, 0] = value
    with pytest.raises(ValueError, match=f"data {message}|{message} of the data"):
        spatial_index(spoiled, metric=metric)
    with pytest.raises(ValueError, match=f"queries {message}|{message} of the queries"):
        spatial_index(rows, metric=metric).query(chunked(spoiled))[0].compute()


@pytest.mark.parametrize("radius", [-1, np.nan, [1, -1], [1, 2, 3]])
def test_a_bad_radius_is_refused_far_from_every_shard(rng, work, radius):
    with pytest.raises(ValueError, match="radi"):
        spatial_index(rng.random((900, 2))).count_radius([[9, 9]] * 2, radius=radius).compute()
