"""Searches within a query's own group, and outside it."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import nearmost
from nearmost import Index
from oracle import Oracle, assert_same


def wanted(query_groups, groups, match):
    """Which rows each query may return."""
    return (np.asarray(query_groups)[:, None] == groups) == (match == "same")


def grouped_rows(rng, layout, columns):
    rows = np.round(rng.random((600, columns)), 2)
    count = {"two": 2, "many": 120, "clusters": 12, "lopsided": 40}[layout]
    groups = rng.integers(count, size=600)
    if layout == "lopsided":
        groups[rng.random(600) < 0.9] = -(2**63)
    if layout == "clusters":
        rows = rows / 100 + rng.random((count, columns))[groups]
    return rows, groups


@pytest.mark.parametrize("match", ["same", "other"])
@pytest.mark.parametrize("layout", ["two", "many", "clusters", "lopsided"])
@pytest.mark.parametrize(
    ("algorithm", "columns", "metric"),
    [("kd_tree", 3, "euclidean"), ("ball_tree", 4, "canberra"), ("brute", 24, "cosine")],
)
def test_every_search(rng, match, layout, algorithm, columns, metric):
    rows, groups = grouped_rows(rng, layout, columns)
    index = Index(rows, groups=groups, algorithm=algorithm, metric=metric)
    asked = np.append(groups[:199], 777)
    for queries, query_groups in (None, None), (rows[:200] + 1e-3, asked), (rows[:1], asked[:1]):
        oracle = Oracle(rows, queries, metric=metric)
        for allowed in None, rng.random(600) < 0.5, rng.random(600) < 0.04:
            mask = wanted(groups if queries is None else query_groups, groups, match)
            mask &= True if allowed is None else allowed
            options = {"query_groups": query_groups, "match": match, "allowed": allowed}
            for k, way in (2, "depth_first"), (20, "best_first"), (9, "dual_tree"):
                expected = oracle.query(k, allowed=mask)
                assert_same(index.query(queries, k, traversal=way, **options), expected)
            radius = np.quantile(oracle.table, 0.05)
            expected = oracle.query_radius(radius, allowed=mask)
            assert_same(index.query_radius(queries, radius=radius, **options), expected)
            counts = index.count_radius(queries, radius=radius, **options)
            np.testing.assert_array_equal(counts, np.diff(expected[0]))
            if queries is None:
                pairs = index.query_pairs(radius=radius, match=match, allowed=allowed)
                assert_same(pairs, oracle.query_pairs(radius, allowed=mask))


@pytest.mark.parametrize("match", ["same", "other"])
@pytest.mark.parametrize("kind", ["sparse", "bits", "precomputed", "callable"])
def test_other_kinds_of_index(rng, match, kind):
    rows, groups = rng.random((150, 14)), rng.integers(5, size=150)
    rows *= rows > 0.6
    metric = "jaccard" if kind == "bits" else "manhattan"
    oracle = Oracle(rows, metric=metric)
    data, metric = {
        "sparse": (sparse.csr_array(rows), metric),
        "precomputed": (oracle.table, "precomputed"),
        "callable": (np.arange(150.0)[:, None], lambda a, b: oracle.table[int(a[0]), int(b[0])]),
    }.get(kind, (rows, metric))
    found = nearmost.knn(data, k=4, metric=metric, groups=groups, match=match)
    assert_same(found, oracle.query(4, allowed=wanted(groups, groups, match)))


@pytest.mark.parametrize("columns", [3, 32])
def test_small_groups_cost_only_their_own_rows(rng, columns):
    stats = nearmost.Stats()
    index = Index(rng.random((20_000, columns)), groups=rng.permutation(20_000) // 10)
    assert index.query(k=3, match="same", stats=stats).found.all()
    assert stats.distances <= 20 * 20_000


def test_a_tree_skips_the_query_s_own_cluster(rng):
    groups, stats = np.arange(40_000) // 2000, nearmost.Stats()
    rows = rng.random((20, 2))[groups] + rng.normal(0, 1e-3, (40_000, 2))
    Index(rows, groups=groups).query(k=3, match="other", stats=stats)
    assert stats.distances < 500 * 40_000


NAMES = np.array(["b", "ä", "", "b", "ä", "b"])


@pytest.mark.parametrize(
    "form",
    [
        list,
        np.asarray,
        pd.Categorical,
        pd.Series,
        pl.Series,
        lambda names: pl.Series(names).cast(pl.Categorical),
        lambda names: pa.array(names).dictionary_encode(),
        lambda names: [len(name.encode()) * 10**17 for name in names],
        lambda names: pd.Categorical([len(name.encode()) for name in names]),
        lambda names: np.array([len(name.encode()) for name in names], ">u2"),
    ],
)
def test_labels_as_users_hold_them(form, tmp_path):
    rows = np.arange(6.0)[:, None]
    index = Index(rows, groups=form(NAMES))
    index.save(tmp_path / "saved")
    expected = Oracle(rows, rows[:2]).query(3, allowed=wanted(NAMES[1:3], NAMES, "same"))
    for each in index, pickle.loads(pickle.dumps(index)), nearmost.load(tmp_path / "saved", True):
        assert_same(each.query(rows[:2], 3, query_groups=form(NAMES[1:3])), expected)


def test_one_label_serves_all_queries_and_an_unknown_one_matches_no_row():
    index = Index(np.arange(6.0)[:, None], groups=NAMES)
    assert index.query([[0], [5]], query_groups="ä").indices.tolist() == [[1], [4]]
    assert not index.query([0], query_groups="c").found.any()
    assert index.query([0], query_groups="c", match="other").indices == [0]
    assert index.query([2]).indices == [2]


def test_bad_groups_are_refused():
    rows = np.zeros((3, 2))
    index = Index(rows, groups=[1, 2, 3])
    for call, error, message in [
        (lambda: Index(rows, groups=[1, 2]), ValueError, "each of the 3 rows"),
        (lambda: Index(rows, groups=["a", None, "b"]), ValueError, "None at position 1"),
        (lambda: Index(rows, groups=pd.Categorical([1, 2, None])), ValueError, "position 2"),
        (lambda: Index(rows, groups=[1, "1", 2]), ValueError, "all strings"),
        (lambda: Index(rows, groups=[1, 1.5, 2]), ValueError, "1.5 at position 1"),
        (lambda: Index(rows).query(match="same"), ValueError, "groups"),
        (lambda: index.query(rows, match="other"), ValueError, "query_groups"),
        (lambda: index.query(rows, query_groups="1"), TypeError, "are integers"),
        (lambda: index.query(match="any"), ValueError, "other"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_pairs_in_small_groups_cost_only_their_own_rows(rng):
    index, stats = Index(rng.random((5000, 3)), groups=np.arange(5000) // 10), nearmost.Stats()
    assert len(index.query_pairs(radius=2, match="same", stats=stats).indices) == 500 * 45
    assert stats.distances <= 20 * 5000


@pytest.mark.parametrize(("algorithm", "columns"), [("brute", 20), ("kd_tree", 3)])
@pytest.mark.parametrize("first_group", [5, 4000])
def test_a_search_costs_only_the_allowed_rows(rng, algorithm, columns, first_group):
    numbers, stats = np.arange(5000), nearmost.Stats()
    groups, allowed = np.where(numbers < first_group, 0, numbers // 5), numbers % 250 == 0
    index = Index(rng.random((5000, columns)), groups=groups, algorithm=algorithm)
    index.query(k=3, match="other", allowed=allowed, stats=stats)
    assert len(index.query_pairs(radius=9, allowed=allowed, stats=stats).indices) == 190
    index.query_pairs(radius=9, match="other", allowed=allowed, stats=stats)
    assert stats.distances <= 25 * 5000


@pytest.mark.parametrize("match", ["same", "other"])
@pytest.mark.parametrize("layout", ["tens", "two", "one first"])
@pytest.mark.parametrize(("algorithm", "columns"), [("brute", 20), ("kd_tree", 2)])
def test_repeated_rows_are_not_all_measured(rng, match, layout, algorithm, columns):
    rows, stats, numbers = rng.random((6000, columns)), nearmost.Stats(), np.arange(6000)
    rows[:3000] = rows[0]
    groups = {"tens": numbers // 10, "two": numbers % 2, "one first": numbers > 2500}[layout]
    index = Index(rows, groups=groups, algorithm=algorithm)
    found = index.query(k=3, match=match, stats=stats)
    mask = wanted(groups[::97], groups, match) & (numbers[::97, None] != numbers)
    assert_same([each[::97] for each in found], Oracle(rows, rows[::97]).query(3, allowed=mask))
    assert stats.measured < 100 * 6000


def test_intervals_as_groups():
    ages = pd.cut(pd.Series([1, 50, 2, 60]), [0, 18, 99])
    index = Index([[0], [1], [2], [3]], groups=ages)
    assert index.query([[3]], query_groups=ages[:1]).indices == [2]
