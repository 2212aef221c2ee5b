"""The dual-tree pair count, against a table of every distance."""

import numpy as np
import pytest

import nearmost
from nearmost._pairs import count_pairs, list_pairs
from oracle import distance_table

METRICS = [
    {"metric": "euclidean"},
    {"metric": "sqeuclidean"},
    {"metric": "manhattan"},
    {"metric": "chebyshev"},
    {"metric": "minkowski", "p": 3},
    {"metric": "euclidean", "box_size": [3, 0]},
    {"metric": "manhattan", "box_size": 2.5},
    {"metric": "seuclidean", "metric_params": {"V": [0.3, 7]}},
    {"metric": "cosine"},
]


def cloud(kind, rows, rng):
    if kind == "lattice":
        return rng.integers(0, 5, (rows, 2)) * 0.7
    if kind == "copies":
        return rng.normal(size=(3, 2))[rng.integers(0, 3, rows)]
    return rng.normal(size=(rows, 2))


def binned(distances, radii, weights):
    bins = np.searchsorted(radii, distances)
    return np.bincount(bins, weights, len(radii) + 1)[:-1]


@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree"])
@pytest.mark.parametrize("kind", ["normal", "lattice", "copies"])
@pytest.mark.parametrize("metric", METRICS, ids=str)
def test_counts_and_weights_match_the_table(metric, kind, algorithm):
    rng = np.random.default_rng(1)
    data, queries = cloud(kind, 300, rng), cloud(kind, 70, rng)
    weights, query_weights = rng.integers(-3, 9, 300), rng.integers(-3, 9, 70)
    upper = np.triu_indices(300, 1)
    cases = [
        (queries, query_weights, distance_table(data, queries, **metric).ravel()),
        (None, None, distance_table(data, data, **metric)[upper]),
    ]
    products = [np.outer(query_weights, weights).ravel(), np.outer(weights, weights)[upper]]
    for leaf_size, count in [(1, 2), (8, 9), (300, 200)]:
        index = nearmost.Index(data, algorithm=algorithm, leaf_size=leaf_size, **metric)
        for (asked, theirs, table), product in zip(cases, products, strict=True):
            ties = rng.choice(table, count)
            radii = np.sort([*ties, np.nextafter(ties[0], -1), *rng.random(count), -1, 0, np.inf])
            counts = count_pairs(index, asked, radii[::-1])
            np.testing.assert_array_equal(counts[::-1], binned(table, radii, None).cumsum())
            totals = count_pairs(index, asked, radii, weights=(weights, theirs), cumulative=False)
            np.testing.assert_array_equal(totals, binned(table, radii, product))


@pytest.mark.parametrize("kind", ["normal", "lattice", "copies"])
@pytest.mark.parametrize("metric", METRICS, ids=str)
def test_the_list_holds_each_pair_once(metric, kind):
    data = cloud(kind, 300, np.random.default_rng(5))
    table = distance_table(data, data, **metric)
    index = nearmost.Index(data, algorithm="kd_tree", leaf_size=8, **metric)
    for radius in 0, table[0, 1], np.inf:
        pairs = list_pairs(index, radius, threads=3)
        np.testing.assert_array_equal(pairs, list_pairs(index, radius, threads=1))
        expected = np.argwhere(np.triu(table <= radius, 1))
        np.testing.assert_array_equal(pairs[np.lexsort(pairs.T[::-1])], expected)


@pytest.mark.parametrize("metric", ["haversine", "mahalanobis", "canberra", "hamming", "jaccard"])
def test_agrees_with_count_radius(metric):
    rng = np.random.default_rng(2)
    data, queries = (rng.integers(-3, 4, (rows, 2)) / 2 for rows in (400, 90))
    index = nearmost.Index(data, metric=metric, algorithm="ball_tree", leaf_size=4)
    radii = np.unique(index.query(queries[0], 400).distances)
    expected = [index.count_radius(queries, radius=radius).sum() for radius in radii]
    assert count_pairs(index, queries, radii).tolist() == expected


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_units_do_not_matter(scale):
    data = np.random.default_rng(3).normal(size=(300, 3)) * scale
    table = distance_table(data, data)
    radii = np.sort(table[0, :5])
    counts = count_pairs(nearmost.Index(data, algorithm="kd_tree"), data, radii)
    np.testing.assert_array_equal(counts, binned(table.ravel(), radii, None).cumsum())


def test_threads_change_no_bit_of_a_weight():
    rng = np.random.default_rng(4)
    index, weights = nearmost.Index(rng.random((5000, 3)), algorithm="kd_tree"), rng.random(5000)
    one, three = (
        count_pairs(index, None, [0.1, 0.2], weights=(weights, None), threads=t) for t in (1, 3)
    )
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("data", [np.ones((20_000, 2)), np.arange(20_000.0)[:, None]])
def test_whole_nodes_are_counted_at_once(data):
    stats = nearmost.Stats()
    counts = count_pairs(nearmost.Index(data, algorithm="kd_tree"), None, [0, 1e9], stats=stats)
    assert counts[1] == 20_000 * 19_999 // 2
    assert stats.distances + stats.measured < counts[1] / 50


@pytest.mark.parametrize(
    ("built", "asked", "message"),
    [
        ({"algorithm": "brute"}, {}, "needs a KD-tree or a ball tree"),
        ({"algorithm": "ball_tree", "metric": lambda a, b: 1.0}, {}, "needs a KD-tree"),
        ({"metric": "inner_product"}, {}, "inner_product"),
        ({}, {"radii": [np.nan]}, "must not be NaN"),
        ({}, {"radii": [2, 1], "cumulative": False}, "must not descend"),
        ({}, {"weights": ([1, 2], None)}, "2 weights for the 3 rows"),
        ({}, {"weights": ([1, np.inf, 2], None)}, "row 1 of the data weighs inf"),
        ({}, {"weights": (None, [1, 2, 3])}, "needs queries"),
        ({}, {"queries": [[0, 0]]}, "2 columns, but the data has 3"),
        ({}, {"queries": [[0, np.nan, 0]]}, "NaN in the queries at row 0, column 1"),
    ],
)
def test_refusals(built, asked, message):
    index = nearmost.Index(np.eye(3), **{"algorithm": "kd_tree", **built})
    with pytest.raises(ValueError, match=message):
        count_pairs(index, **{"queries": None, "radii": [1], **asked})
