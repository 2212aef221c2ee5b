"""Sparse rows give the plain loop's answers, whatever their shape, scale and storage."""

import numpy as np
import pytest
from scipy import sparse

import nearmost
from oracle import Oracle, assert_same

METRICS = ["euclidean", "sqeuclidean", "manhattan", "cosine", "inner_product", "chebyshev"]
METRICS += ["canberra", "braycurtis"]
TWO_TILES = 9000

every_metric = pytest.mark.parametrize("metric", METRICS)


class SparseOracle(Oracle):
    """Exact up to 16 columns, where zeros change no sum, and for small whole numbers."""

    def __init__(self, data, queries, metric):
        super().__init__(data, queries, metric=metric)
        queries = data if queries is None else queries
        if metric in ("chebyshev", "canberra"):
            return  # their sums round nothing where rows share no column
        with np.errstate(all="ignore"):
            size = np.abs if metric == "manhattan" else np.square
            a, b = (np.cumsum(size(rows), axis=1)[:, -1] for rows in (queries, data))
            sums = a[:, None] + b
        apart = (queries != 0).astype(float) @ (data != 0).T == 0
        if metric not in ("cosine", "inner_product", "braycurtis"):
            apart &= (sums >= 1e-280) & (np.maximum(a[:, None], b) <= 1e300)
        filled = queries.any(axis=1)[:, None] | data.any(axis=1)
        known = {"euclidean": np.sqrt(sums), "cosine": 1, "inner_product": 0, "braycurtis": filled}
        known = known.get(metric, sums)
        self.table = np.where(apart, known, self.table)
        self.rankings = np.argsort(self.table, axis=1, kind="stable")


def scattered(rng, rows, columns=16, density=0.15):
    """Some columns are nearly full, and others nearly empty."""
    shares = density * 6 / np.arange(1, columns + 1) ** 2
    return rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < shares)


def unit(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)


def with_wild_rows(rows):
    return rows * np.resize([1] * 40 + [1e200, 1e-200, 1e25, 1e-25, 1e-320], len(rows))[:, None]


SHAPES = {
    "signed": lambda rows: rows,
    "ones": lambda rows: (rows != 0) * 1.0,
    "unit": lambda rows: unit(np.abs(rows)),
    "tiny": lambda rows: rows * 1e-200,
    "subnormal": lambda rows: rows * 1e-320,
    "huge": lambda rows: rows * 1e200,
    "wild": with_wild_rows,
    "timestamps": lambda rows: rows + 1.7e9 * (np.arange(rows.shape[1]) == 3),
    "near_duplicates": lambda rows: np.sign(rows) + 1e-7 * rows,
}


def check(index, queries, oracle, ks=(1, 10, 300), **options):
    for k in ks:
        assert_same(index.query(queries, k, **options), oracle.query(k, **options))
    radii = np.clip(oracle.query(20)[0][:, -1], -1e308, 1e308)
    assert_same(
        index.query_radius(queries, radius=radii, **options), oracle.query_radius(radii, **options)
    )
    counts = index.count_radius(queries, radius=radii, **options)
    np.testing.assert_array_equal(counts, oracle.count_radius(radii, **options))


@every_metric
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("density", [0.004, 0.15])
def test_searches_equal_the_plain_loop(metric, shape, density):
    rng = np.random.default_rng(0)
    data = SHAPES[shape](scattered(rng, TWO_TILES, density=density))
    queries = np.vstack([SHAPES[shape](scattered(rng, 45, density=0.3))[-8:], data[-2:]])
    index = nearmost.Index(sparse.csr_array(data), metric=metric)
    check(index, sparse.csr_array(queries), SparseOracle(data, queries, metric))


@every_metric
@pytest.mark.parametrize("share", [0.9, 0.01])
def test_self_search_pairs_and_allowed_rows(metric, share):
    rng = np.random.default_rng(1)
    data = scattered(rng, 400)
    allowed = rng.random(400) < share
    index = nearmost.Index(sparse.csr_array(data), metric=metric)
    oracle = SparseOracle(data, None, metric)
    check(index, None, oracle, allowed=allowed)
    assert_same(index.query_pairs(radius=1), oracle.query_pairs(1))
    assert_same(index.query(k=9, max_distance=1), oracle.query(9, max_distance=1))


@pytest.mark.parametrize("metric", sorted(set(METRICS) - {"cosine", "canberra"}))
def test_long_rows_of_counts_equal_dense_rows(metric):
    rng = np.random.default_rng(2)
    rows = rng.poisson(20 / np.arange(1, 301), (TWO_TILES + 20, 300)).astype(float)
    data, queries = rows[20:], rows[:20]
    expected = nearmost.knn(data, queries, 10, metric=metric)
    for threads in (1, 3):
        for some in (slice(None), slice(1)):
            found = nearmost.knn(
                sparse.csr_array(data), queries[some], 10, metric=metric, threads=threads
            )
            assert_same(found, [part[some] for part in expected])


@every_metric
def test_storage_changes_no_bit(metric):
    rng = np.random.default_rng(3)
    data = rng.normal(size=(300, 60)) * (rng.random((300, 60)) < 0.4)
    rows = sparse.csr_array(data)
    expected = nearmost.knn(rows, rows, 5, metric=metric)
    with_zeros = sparse.csr_array(np.ones_like(data))
    with_zeros.data[:] = data.ravel()
    columns = np.sort(rng.choice(2**62, 60, replace=False))
    wide = sparse.csr_array((rows.data, columns[rows.indices], rows.indptr), (300, 2**62))
    for stored, queries in [(rows, data), (with_zeros, with_zeros), (wide, wide)]:
        assert_same(nearmost.knn(stored, queries, 5, metric=metric), expected)
    dense = nearmost.knn(data, rows, 5, metric=metric)
    np.testing.assert_array_equal(dense.indices, expected.indices)
    np.testing.assert_allclose(dense.distances, expected.distances, rtol=1e-13)


@every_metric
@pytest.mark.parametrize("columns", [500, 2**31])
def test_few_rows_are_measured_even_if_nearly_all_tie(metric, columns):
    rng = np.random.default_rng(4)
    places = np.repeat(np.arange(20_000), 4), rng.integers(columns, size=80_000)
    data = sparse.csr_array((unit(rng.random((20_000, 4))).ravel(), places), (20_000, columns))
    stats = nearmost.Stats()
    found = nearmost.Index(data, metric=metric).query(data[:50], 10, stats=stats)
    assert_same(nearmost.knn(data, data[:50], 10, metric=metric), found)
    assert stats.measured < 50 * (700 if metric in ("chebyshev", "canberra") else 20)


def weighted(columns):
    weights = np.resize([0.3, 2, 0, 1.7, 1], columns)
    return [
        *({"metric": "minkowski", "p": p} for p in (0.5, 1.5, 3, 40)),
        *({"metric": "minkowski", "p": p, "metric_params": {"w": weights}} for p in (1, 2, 2.5)),
        {"metric": "minkowski", "p": np.inf, "metric_params": {"w": weights}},
        {"metric": "seuclidean", "metric_params": {"V": weights + 0.1}},
    ]


every_weighting = pytest.mark.parametrize("case", range(len(weighted(1))))


def check_against_every_distance(data, queries, rtol, **options):
    """Asked for every row, a search rules none out. Its distances are the dense ones."""
    index = nearmost.Index(sparse.csr_array(data), **options)
    distances, indices = index.query(queries, len(data))
    oracle = Oracle(data, queries, **options)
    found = np.take_along_axis(distances, np.argsort(indices), axis=1)
    np.testing.assert_allclose(found, oracle.table, rtol=rtol, atol=1e-322)
    oracle.table, oracle.rankings = found, np.argsort(found, axis=1, kind="stable")
    check(index, sparse.csr_array(queries), oracle)


@every_weighting
@pytest.mark.parametrize("shape", SHAPES)
def test_powers_and_weights(shape, case, rng):
    rows = SHAPES[shape](scattered(rng, TWO_TILES))
    check_against_every_distance(rows, rows[37:45], 1e-12, **weighted(16)[case])


def test_variances_are_estimated_from_the_stored_values(rng):
    data = scattered(rng, 2000, 8) + 1e6 * (np.arange(8) == 3)
    found = nearmost.knn(sparse.csr_array(data), data[:9], 4, metric="seuclidean")
    variances = {"V": data.var(axis=0, ddof=1)}
    expected = Oracle(data, data[:9], metric="seuclidean", metric_params=variances).query(4)
    np.testing.assert_allclose(found.distances, expected[0], rtol=1e-9)
    for columns, cause in (5, "column 4"), (2**24, "a column of zeros"):
        padded = sparse.hstack([data[:, :4], sparse.csr_array((2000, columns - 4))])
        with pytest.raises(ValueError, match=f"{cause} of the data is constant"):
            nearmost.Index(padded, metric="seuclidean")


@every_weighting
def test_a_million_columns_have_few_rows_measured(case, rng):
    places = np.repeat(np.arange(20_000), 10), rng.integers(10**6, size=200_000)
    data, stats = sparse.csr_array((rng.random(200_000), places), (20_000, 10**6)), nearmost.Stats()
    found = nearmost.knn(data, data[:50], 10, stats=stats, **weighted(10**6)[case])
    assert found.indices[:, 0].tolist() == list(range(50))
    assert stats.measured < 50 * 20


@pytest.mark.parametrize("shape", SHAPES)
def test_chebyshev_gives_the_bits_of_dense_rows(shape, rng):
    rows = SHAPES[shape](scattered(rng, TWO_TILES, density=2))
    index = nearmost.Index(sparse.csr_array(rows), metric="chebyshev")
    for k in 1, 10, 300:
        expected = nearmost.knn(rows, rows[:300], k, metric="chebyshev")
        assert_same(index.query(rows[:300], k), expected)


@every_metric
def test_a_few_queries_post_only_their_own_columns(metric, rng):
    places = np.repeat(np.arange(20_000), 4), rng.zipf(1.3, 80_000) % 10**6
    data = sparse.csr_array((rng.normal(size=80_000), places), (20_000, 10**6))
    expected = nearmost.Index(data, metric=metric).query(data[:20], 10)
    for threads in 1, 3:
        assert_same(nearmost.knn(data, data[:20], 10, metric=metric, threads=threads), expected)


def one_hot(rng, rows, categories):
    return np.hstack(
        [np.eye(count, dtype=bool)[rng.integers(count, size=rows)] for count in categories]
    )


@pytest.mark.parametrize(
    "options", [*({"metric": name} for name in METRICS), weighted(1)[2]], ids=str
)
@pytest.mark.parametrize("categories", [[4], [2, 300], [60] * 3, [25] * 12], ids=str)
@pytest.mark.parametrize("value", [1, 0.1])
def test_one_hot_rows_that_tie_are_not_measured(value, categories, options, rng):
    data, stats = one_hot(rng, TWO_TILES, categories) * value, nearmost.Stats()
    check_against_every_distance(data, data[-1:], 1e-14, **options)
    nearmost.knn(sparse.csr_array(data), data[:20], 10, stats=stats, **options)
    assert stats.plans == {"postings"}
    assert stats.measured < 20 * 50


@pytest.mark.parametrize("value", [np.nan, np.inf])
@every_metric
def test_a_bad_value_is_named_by_row_and_column(metric, value):
    good = sparse.csr_array(([1.0, 2.0], ([0, 2], [5, 2**40])), (3, 2**41))
    bad = good.copy()
    bad.data[1] = value
    with pytest.raises(ValueError, match=f"data at row 2, column {2**40}"):
        nearmost.Index(bad, metric=metric)
    with pytest.raises(ValueError, match=f"data at row 2, column {2**40}"):
        nearmost.knn(bad, good[[1]], metric=metric, allowed=[True, False, False])
    with pytest.raises(ValueError, match=f"queries at row 2, column {2**40}"):
        nearmost.Index(good, metric=metric).query(bad)


def test_other_metrics_refuse_too_many_columns_and_name_those_that_do_not():
    with pytest.raises(ValueError, match=r"columns.*manhattan, cosine"):
        nearmost.Index(sparse.csr_array((3, 2**30)), metric="correlation")


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("length", [5, 64, 65, 200])
def test_columns_may_come_in_any_order(length, repeats, rng):
    columns = np.array([rng.choice(300, length, replace=repeats) for _ in range(40)])
    values = rng.integers(1, 9, columns.size).astype(float)
    offsets = np.arange(41) * length
    matrix = sparse.csr_array((values.copy(), columns.flatten(), offsets), shape=(40, 300))
    assert_same(nearmost.knn(matrix, k=3), nearmost.knn(matrix.toarray(), k=3))
    assert matrix.indices.tolist() == columns.ravel().tolist()
    assert matrix.data.tolist() == values.tolist()


@pytest.mark.parametrize(
    "metric",
    ["hamming", "jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule"],
)
@pytest.mark.parametrize("largest", [1, 3])
def test_sets_equal_dense_rows(metric, largest, rng):
    shape = TWO_TILES + 20, 200
    rows = rng.integers(1, largest + 1, shape) * (rng.random(shape) < 0.5 / np.arange(1, 201))
    rows[::7] = 0
    data, queries = rows[20:], rows[:20]
    index = nearmost.Index(sparse.csr_array(data), metric=metric)
    dense = nearmost.Index(data, metric=metric)
    for given in queries, sparse.csr_array(queries):
        for k in 1, 10, 8000:
            assert_same(index.query(given, k), dense.query(queries, k))
        for radius in 0.01, 0.7:
            found = index.query_radius(given, radius=radius)
            assert_same(found, dense.query_radius(queries, radius=radius))


def test_wide_sets_take_no_memory_for_their_columns(rng):
    places = np.repeat(np.arange(20_000), 4), rng.integers(2**24, size=80_000)
    data = sparse.csr_array((np.ones(80_000), places), (20_000, 2**24))
    index, stats = nearmost.Index(data, metric="jaccard"), nearmost.Stats()
    assert index.query(data[:50], 2, stats=stats).indices[:, 0].tolist() == list(range(50))
    assert stats.measured == 0
    assert index.nbytes < 10_000_000


@pytest.mark.parametrize("metric", ["cosine", "inner_product"])
def test_a_common_column_leaves_the_other_rows_apart(metric, rng):
    data, stats = np.zeros((5000, 3)), nearmost.Stats()
    data[::5, 0], data[:, 1] = -1, rng.random(5000)
    found = nearmost.knn(sparse.csr_array(data), [[1, 0, 0]], 3, metric=metric, stats=stats)
    assert found.indices.tolist() == [[1, 2, 3]]
    assert stats.measured < 1500
