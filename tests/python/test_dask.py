"""A sharded search gives the bits of a single one, however the arrays are chunked."""

from collections import Counter

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import nearmost
import nearmost.dask
from oracle import Oracle, assert_same

CHUNKS = {
    "one": (60, 3),
    "even": (20, 3),
    "uneven": ((1, 0, 2, 40, 17), 3),
    "below k": (3, 3),
    "columns": (25, 2),
}
UNKNOWN_ROWS = da.ones((6, 2)).map_blocks(np.copy, chunks=((np.nan,), (2,)))


def sharded(*arguments, **options):
    return dask.compute(*nearmost.dask.knn(*arguments, **options), scheduler="sync")


@pytest.fixture
def grid():
    """Few distinct distances, so that ties cross every border between shards."""
    return np.random.default_rng(0).integers(0, 3, (60, 3)).astype(float)


@pytest.mark.parametrize("chunks", CHUNKS.values(), ids=CHUNKS)
@pytest.mark.parametrize("k", [1, 7, 59])
def test_chunks_change_nothing(grid, chunks, k):
    data, queries = da.from_array(grid, chunks), grid[:11] + 0.5
    assert_same(sharded(data, da.from_array(queries, (4, 1)), k), Oracle(grid, queries).query(k))
    assert_same(sharded(data, k=k), Oracle(grid).query(k))


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "cosine"},
        {"metric": "inner_product"},
        {"metric": "jaccard"},
        {"metric": "minkowski", "p": 3, "algorithm": "ball_tree", "traversal": "dual_tree"},
        {"metric": "seuclidean", "metric_params": {"V": [1, 2, 3]}},
        {"metric": "mahalanobis", "metric_params": {"VI": np.ones((3, 3))}, "algorithm": "kd_tree"},
        {"metric": lambda a, b: abs(a - b).max()},
        {"box_size": 2.5},
        {"box_size": [2.5, 1e17, 0], "algorithm": "ball_tree"},
        {"max_distance": 1},
        {"allowed": np.arange(60) % 17 == 0},
    ],
    ids=lambda options: "-".join(options),
)
def test_options_reach_every_shard(grid, options):
    found = sharded(da.from_array(grid, 13), k=6, **options)
    assert_same(found, nearmost.knn(grid, k=6, **options))


def test_undefined_distances_come_before_empty_slots():
    data = np.array([[0, np.nan], [np.nan, 1], [2, np.nan], [np.nan, 3], [4, 4], [np.nan, 0]])
    allowed = np.arange(6) != 2
    found = sharded(
        da.from_array(data, 2), k=5, metric="nan_euclidean", allowed=da.from_array(allowed, 4)
    )
    assert found[1][0].tolist() == [4, 1, 3, 5, 6]
    assert_same(found, nearmost.knn(data, k=5, metric="nan_euclidean", allowed=allowed))


def test_sparse_chunks(grid):
    data = da.from_array(grid, (20, 3)).map_blocks(scipy.sparse.csr_array)
    assert_same(sharded(data, k=4), nearmost.knn(scipy.sparse.csr_array(grid), k=4))


@pytest.mark.parametrize("queries", [np.ones(3), np.empty((0, 3)), [[0, 1, 2]]])
def test_results_have_the_usual_shapes(grid, queries):
    lazy = nearmost.dask.knn(da.from_array(grid, 20), queries, 2)
    expected = nearmost.knn(grid, queries, 2)
    assert [(a.shape, a.dtype) for a in lazy] == [(a.shape, a.dtype) for a in expected]
    assert_same(dask.compute(*lazy), expected)


@pytest.mark.parametrize(
    ("options", "scale"),
    [
        ({"metric": "seuclidean", "box_size": [0, 0, 70]}, 1),
        ({"metric": "seuclidean"}, 1e200),
        ({"metric": "mahalanobis"}, 1),
        ({"metric": "mahalanobis"}, 1e-200),
    ],
)
def test_parameters_are_estimated_over_all_shards(options, scale):
    rows = np.random.default_rng(1).normal(size=(90, 3)) * [1, 5, 30] + [1e3, 0, 0]
    rows = rows[np.argsort(rows[:, 1])] * scale  # no shard looks like the whole
    distances, indices = sharded(da.from_array(rows, 30), rows[::9] * 1.0001, 4, **options)
    expected = nearmost.knn(rows, rows[::9] * 1.0001, 4, **options)
    np.testing.assert_array_equal(indices, expected.indices)
    np.testing.assert_allclose(distances, expected.distances, rtol=1e-10)


def test_it_is_lazy_builds_once_and_merges_in_a_tree(grid):
    steps, inputs = Counter(), []

    def note(key, graph, state):
        inputs.append(len(state["dependencies"][key]))

    def read(block):
        steps["read"] += 1
        return block

    def build(*arguments, **options):
        steps["build"] += 1
        return nearmost._build.build(*arguments, **options)

    data = da.from_array(grid, 3).map_blocks(read, meta=grid[:0])
    with pytest.MonkeyPatch.context() as patch, dask.callbacks.Callback(pretask=note):
        patch.setattr("nearmost.dask._shard.build", build)
        lazy = nearmost.dask.knn(data, da.from_array(grid, 20), 2)
        assert not steps
        dask.compute(*lazy, scheduler="sync")
    assert steps == {"read": 20, "build": 20}
    assert max(inputs) <= 4


@pytest.mark.parametrize("metric", ["euclidean", "mahalanobis"])
def test_a_bad_value_is_named_by_its_global_row(grid, metric):
    spoiled = grid.copy()
    spoiled[47, 2] = np.nan
    with pytest.raises(ValueError, match="NaN in the data at row 47, column 2"):
        sharded(da.from_array(spoiled, 20), grid, metric=metric)
    with pytest.raises(ValueError, match="NaN in the queries at row 47, column 2"):
        sharded(grid, da.from_array(spoiled, 20), metric=metric)


def test_a_bad_row_that_only_the_search_reads_is_named_too(rng):
    data = rng.random((3000, 8))
    data[2047, 2] = np.nan
    with pytest.raises(ValueError, match="NaN in the data at row 2047, column 2"):
        sharded(da.from_array(data, 1000), data[:2], algorithm="brute", copy=False)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"k": 6}, ValueError, "k is 6, but the data has only 6 rows"),
        ({"k": 0}, ValueError, "k must be at least 1"),
        ({"data": da.ones(6)}, ValueError, "must be 2-D"),
        ({"data": UNKNOWN_ROWS}, ValueError, "compute_chunk_sizes"),
        ({"queries": da.ones((1, 3))}, ValueError, "3 columns, but the data has 2"),
        ({"queries": 5}, ValueError, "did you mean k=5"),
        ({"allowed": [True]}, ValueError, "the data has 6 rows"),
        ({"metric": "precomputed"}, ValueError, "needs points"),
        ({"algorithm": "kdtree"}, ValueError, "unknown algorithm"),
        ({"box_size": [1, 2, 3]}, ValueError, "each of the 2 columns"),
        ({"allowed": np.ma.masked_all(6, bool)}, ValueError, "masked value in the allowed"),
        ({"data": [[1, 2], [3]]}, ValueError, "ragged"),
        ({"progress": True}, TypeError, "diagnostics"),
        ({"metrik": "cosine"}, TypeError, "metrik"),
    ],
)
def test_refusals_come_before_any_work(arguments, error, message):
    with pytest.raises(error, match=message):
        nearmost.dask.knn(**{"data": da.ones((6, 2), chunks=3), **arguments})


@pytest.mark.parametrize("name", ["data", "queries"])
def test_an_error_names_the_first_bad_row_of_some_chunk(name):
    good, bad = np.ones((60, 3)), np.ones((60, 3))
    bad[3, 0] = bad[26:, 0] = np.nan
    arrays = {"data": good, "queries": good, name: da.from_array(bad, (20, 3))}
    with pytest.raises(ValueError, match=f"{name} at row (3|26|40), column 0"):
        dask.compute(*nearmost.dask.knn(**arrays))


def test_a_dask_series_as_the_mask_gets_advice_that_works():
    allowed = dd.from_pandas(pd.Series([True, False, False, True]), npartitions=2)
    with pytest.raises(ValueError, match=r"allowed.to_dask_array\(lengths=True\)"):
        nearmost.dask.knn(np.eye(4), allowed=allowed)
    _, indices = nearmost.dask.knn(np.eye(4), allowed=allowed.to_dask_array(lengths=True))
    assert indices.compute().ravel().tolist() == [3, 0, 0, 0]


@pytest.mark.parametrize("chunks", CHUNKS.values(), ids=CHUNKS)
def test_an_index_counts_rows_in_a_radius(grid, chunks):
    index = nearmost.dask.ShardedIndex(da.from_array(grid, chunks)).persist(scheduler="sync")
    radii, allowed = np.arange(11) / 4, np.arange(60) % 3 > 0
    found = dask.compute(
        index.count_radius(da.from_array(grid[:11], 4), radius=da.from_array(radii, 5)),
        index.count_radius(radius=1, allowed=allowed),
        scheduler="sync",
    )
    expected = Oracle(grid, grid[:11]).count_radius(radii)
    assert_same(found, [expected, Oracle(grid).count_radius(1, allowed=allowed)])


@pytest.mark.parametrize("metric", ["euclidean", "seuclidean", "mahalanobis"])
def test_keys_are_deterministic(rng, metric):
    rows = rng.random((900, 2))

    def keys(k):
        data = da.from_array(rows, (200, 2))
        _, indices = nearmost.dask.knn(data, k=k, metric=metric, allowed=rows[:, 0] < 0.5)
        return set(indices.__dask_graph__())

    assert keys(2) == keys(2) != keys(3)
