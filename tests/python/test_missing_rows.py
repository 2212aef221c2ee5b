"""nan_policy="omit", and a max_distance for each query."""

import pickle

import numpy as np
import pandas as pd
import pytest

import nearmost
from nearmost import Index
from oracle import Oracle, assert_same

KINDS = [("kd_tree", 3, "euclidean"), ("ball_tree", 2, "haversine"), ("brute", 30, "cosine")]


def with_holes(rng, shape, share):
    rows = rng.random(shape)
    holes = np.flatnonzero(rng.random(shape[0]) < share)
    rows[holes, rng.integers(shape[1], size=len(holes))] = np.nan
    return rows


@pytest.mark.parametrize(("algorithm", "columns", "metric"), KINDS)
@pytest.mark.parametrize("share", [0, 0.3, 0.995, 1])
def test_rows_keep_their_numbers(rng, algorithm, columns, metric, share, tmp_path):
    rows = with_holes(rng, (500, columns), share)
    built = Index(rows, algorithm=algorithm, metric=metric, nan_policy="omit")
    built.save(tmp_path / "saved")
    indexes = built, pickle.loads(pickle.dumps(built)), nearmost.load(tmp_path / "saved", True)
    for queries in None, with_holes(rng, (40, columns), 0.3), np.full((1, columns), np.nan):
        asked = rows if queries is None else queries
        oracle = Oracle(
            np.nan_to_num(rows), None if queries is None else np.nan_to_num(queries), metric=metric
        )
        for index, allowed in zip(indexes, [None, rng.random(500) < 0.5, None], strict=True):
            mask = np.outer(~np.isnan(asked).any(axis=1), ~np.isnan(rows).any(axis=1))
            mask &= True if allowed is None else allowed
            assert len(index) == 500
            assert_same(index.query(queries, 7, allowed=allowed), oracle.query(7, allowed=mask))
            found = index.query_radius(queries, radius=0.2, allowed=allowed)
            assert_same(found, oracle.query_radius(0.2, allowed=mask))
            counts = index.count_radius(queries, radius=0.2, allowed=allowed)
            np.testing.assert_array_equal(counts, np.diff(found.offsets))
            if queries is None:
                pairs = index.query_pairs(radius=0.2, allowed=allowed)
                assert_same(pairs, oracle.query_pairs(0.2, allowed=mask))


@pytest.mark.parametrize(
    "form",
    [
        np.float16,
        np.ma.masked_invalid,
        lambda rows: np.ma.masked_equal(np.nan_to_num(rows, nan=-9).astype(np.int16), -9),
        lambda rows: [np.ma.masked_equal(np.nan_to_num(row, nan=-9), -9) for row in rows],
        lambda rows: pd.DataFrame(rows).astype("Int64"),
        lambda rows: np.where(np.isnan(rows), None, rows).tolist(),
    ],
)
def test_each_kind_of_hole(form):
    rows = form(np.array([[0, 0], [1, np.nan], [3, 0]]))
    found = nearmost.knn(rows, rows, 3, nan_policy="omit")
    assert found.indices.tolist() == [[0, 2, 3], [3, 3, 3], [2, 0, 3]]


def test_parameters_are_estimated_from_the_complete_rows(rng):
    rows, queries = with_holes(rng, (200, 3), 0.2), rng.random((9, 3))
    complete = np.flatnonzero(~np.isnan(rows).any(axis=1))
    distances, indices = nearmost.knn(rows[complete], queries, 3, metric="mahalanobis")
    found = nearmost.knn(rows, queries, 3, metric="mahalanobis", nan_policy="omit")
    assert_same(found, (distances, complete[indices]))


def test_an_infinity_is_still_refused_by_its_own_row_number():
    rows = [[np.nan, 0], [0, 0], [0, np.inf]]
    with pytest.raises(ValueError, match=r"infinity .* row 2, column 1"):
        Index(rows, nan_policy="omit")
    with pytest.raises(ValueError, match=r"infinity .* row 2, column 1"):
        Index(rows[:2], nan_policy="omit").query(rows)


@pytest.mark.parametrize(("algorithm", "columns", "metric"), KINDS)
@pytest.mark.parametrize("traversal", ["depth_first", "best_first", "dual_tree"])
@pytest.mark.parametrize("k", [2, 30])
def test_a_limit_for_each_query(rng, algorithm, columns, metric, traversal, k):
    rows = rng.random((700, columns))
    index = Index(rows, algorithm=algorithm, metric=metric)
    for queries in None, np.tile(rng.random((9, columns)), (40, 1)):
        oracle = Oracle(rows, queries, metric=metric)
        ranked = np.sort(oracle.table, axis=1)
        limits = ranked[np.arange(len(ranked)), rng.integers(40, size=len(ranked))]
        limits[::7] = np.inf
        found = index.query(queries, k, max_distance=limits, traversal=traversal)
        assert_same(found, oracle.query(k, max_distance=limits))
    assert index.query(rows[:0], k, max_distance=[]).indices.shape == (0, k)
    with pytest.raises(ValueError, match="max_distance"):
        index.query(rows[:3], max_distance=[1, 2])
    with pytest.raises(ValueError, match="max_distance"):
        index.query(rows[:2], max_distance=[1, np.nan])


def test_a_limit_may_have_the_holes_of_its_queries():
    index, queries = Index([[0], [5]], nan_policy="omit"), [[np.nan], [4]]
    assert index.query(queries, max_distance=[np.nan, 1]).indices.tolist() == [[2], [1]]
    with pytest.raises(ValueError, match="NaN only"):
        index.count_radius(queries, radius=[1, np.nan])
