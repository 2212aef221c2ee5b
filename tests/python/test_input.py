"""Tables as users hold them give the answer of their float64 values, or a message."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from nearmost import Index, knn
from oracle import Oracle, assert_same

DATA = np.random.default_rng(0).integers(0, 100, (60, 4)).astype(float)
DATA[DATA < 30] = 0
EXPECTED = Oracle(DATA, DATA).query(3)


def unaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), offset=1).reshape(values.shape)


def field_of_records(values):
    records = np.zeros(values.shape, [("value", "f8"), ("tag", "u1")])
    records["value"] = values
    return records["value"]


DTYPES = ["f2", "f4", "g", "i1", "i2", "i4", "i8", "u1", "u2", "u8", ">f8", ">f4", ">i4", "O"]
DENSE = {
    **{dtype: lambda values, dtype=dtype: values.astype(dtype) for dtype in DTYPES},
    "fortran": np.asfortranarray,
    "every other": lambda values: np.repeat(np.repeat(values, 2, 0), 2, 1)[::2, ::2],
    "backwards": lambda values: values[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "field of records": field_of_records,
    "lists": np.ndarray.tolist,
    "tuples": lambda values: tuple(map(tuple, values)),
    "list of arrays": list,
    "memoryview": memoryview,
    "unmasked": np.ma.masked_invalid,
    "matrix": lambda values: sparse.csr_matrix(values).todense(),
    "decimals": lambda values: [[Decimal(a), Fraction(b), c, d] for a, b, c, d in values],
    "frame": pd.DataFrame,
    "mixed frame": lambda values: pd.DataFrame(values).astype({0: "i2", 1: "Int64", 2: "Float32"}),
}


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
@pytest.mark.parametrize("form", DENSE)
def test_dense_forms(form, algorithm):
    table = DENSE[form](DATA)
    assert_same(Index(table, algorithm=algorithm).query(table, 3), EXPECTED)
    assert_same(knn(table, table, 3, algorithm=algorithm), EXPECTED)


def test_booleans_count_as_numbers():
    flags = DATA > 50
    assert_same(knn(flags, flags, 3), Oracle(flags * 1.0, flags * 1.0).query(3))


def test_repeated_rows_of_a_broadcast_view():
    assert knn(np.broadcast_to(DATA[0], (5, 4)), DATA[0], 3).indices.tolist() == [0, 1, 2]


def test_boolean_metrics_store_bytes_and_read_any_nonzero_as_true():
    values = np.tile(DATA, 8) * -256e-300
    index = Index(values, metric="jaccard")
    assert_same(index.query(values, 3), knn(values != 0, values != 0, 3, metric="jaccard"))
    assert index.nbytes < values.nbytes / 2
    values[7, 2] = np.nan
    with pytest.raises(ValueError, match="NaN in the data at row 7, column 2"):
        Index(values, metric="jaccard")


def shuffled_halves(values):
    """Each entry twice, at half its value, with the columns descending."""
    rows = sparse.csr_array(values[:, ::-1])
    columns = np.repeat(values.shape[1] - 1 - rows.indices, 2)
    return sparse.csr_array((np.repeat(rows.data / 2, 2), columns, 2 * rows.indptr), values.shape)


def wide_indices(values):
    rows = sparse.csr_array(values)
    rows.indices, rows.indptr = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    return rows


SPARSE = [
    *(getattr(sparse, f"{name}_array") for name in ["csr", "csc", "coo", "lil", "dok", "bsr"]),
    sparse.csr_matrix,
    lambda values: sparse.coo_matrix(values, dtype=np.int8),
    shuffled_halves,
    wide_indices,
]


@pytest.mark.parametrize("form", SPARSE)
def test_sparse_forms(form):
    table = form(DATA)
    for data, queries in [(table, table), (table, DATA), (DATA, table)]:
        found = Index(data, metric="manhattan").query(queries, 3)
        assert_same(found, Oracle(DATA, DATA, metric="manhattan").query(3))


def test_sparse_input_is_left_as_it_was():
    table = shuffled_halves(DATA)
    before = table.indices.copy()
    knn(table, table)
    np.testing.assert_array_equal(table.indices, before)


@pytest.mark.skipif(sparse.coo_array([1]).ndim != 1, reason="1-D sparse arrays need SciPy 1.13")
def test_one_sparse_row_is_one_query():
    found = Index(DATA).query(sparse.coo_array(DATA[5]), 3)
    np.testing.assert_array_equal(found.indices, EXPECTED[1][5])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_an_index_owns_its_data(form, metric):
    table = form(DATA.copy())
    index = Index(table, metric=metric, algorithm="brute")
    before = index.query(DATA, 3)
    if form is pd.DataFrame:
        table.iloc[:, :] = 1.0
    else:
        (table.data if sparse.issparse(table) else table)[:] = 1
    assert_same(index.query(DATA, 3), before)


@pytest.mark.parametrize("dtype", ["Float64", "Int64", object])
def test_pandas_na_is_a_missing_value(dtype):
    gaps = np.where(DATA == 0, np.nan, DATA)
    frame = pd.DataFrame(gaps).astype("Int64").astype(dtype)
    assert frame.isna().sum().sum() == (DATA == 0).sum()
    expected = knn(gaps, gaps, 3, metric="nan_euclidean")
    assert_same(Index(frame, metric="nan_euclidean").query(frame, 3), expected)


def test_a_missing_category_is_a_missing_value():
    frame = pd.DataFrame({"a": pd.Categorical([1, None, 3]), "b": [1, 2, 3]})
    expected = knn([[1, 1], [np.nan, 2], [3, 3]], metric="nan_euclidean")
    assert_same(knn(frame, metric="nan_euclidean"), expected)
    with pytest.raises(ValueError, match="NaN in the data at row 1, column 0"):
        Index(frame)


@pytest.mark.skipif(np.finfo(np.longdouble).maxexp <= 1024, reason="long double is float64 here")
def test_long_doubles_beyond_the_range_of_float64():
    tiny, huge = np.longdouble(2) ** -2000, np.longdouble(2) ** 2000
    expected = knn(DATA, DATA, 3, metric="jaccard")
    data = DATA.astype(np.longdouble)
    for table in data * tiny, data * huge, sparse.csr_array(data * tiny):
        assert_same(knn(table, table, 3, metric="jaccard"), expected)
    with pytest.raises(ValueError, match="too large for float64 in the data at row 1, column 0"):
        Index(np.array([[0], [huge]]))


def with_value(value):
    table = DATA.astype(object)
    table[7, 2] = value
    return table


REFUSED = [
    ([[1, 2, 3, 4], [1, 2, 3]], ValueError, "ragged: row 0 has 4 values, but row 1 has 3"),
    (DATA + 1j, TypeError, "not complex data"),
    (sparse.csr_array(DATA + 1j), TypeError, "not complex data"),
    (DATA.astype(str), TypeError, "not text"),
    (DATA.astype(int).astype("M8[s]"), TypeError, "not dates"),
    (np.zeros(3, "f8,f8"), TypeError, "structured_to_unstructured"),
    (with_value("1.5"), TypeError, r"'1.5' \(str\) at row 7, column 2"),
    (with_value(np.complex128(1j)), TypeError, "at row 7, column 2"),
    (with_value(pd.NA), ValueError, "NaN in the .* at row 7, column 2"),
    (with_value(pd.NaT), TypeError, "NaT .* at row 7, column 2"),
    (with_value(Decimal("sNaN")), TypeError, "sNaN.* at row 7, column 2"),
    (pl.DataFrame(DATA).cast({"column_1": pl.Date}), TypeError, "'column_1' has dtype Date"),
    ([[1, 2, 3, 4], [1, 2, 3, [4, 5]]], ValueError, "cannot read the (data|queries) as an array"),
    (with_value(None), ValueError, "NaN in the .* at row 7, column 2"),
    (with_value(np.inf), ValueError, "infinity in the .* at row 7, column 2"),
    (with_value(10**400), ValueError, "too large for float64 .* at row 7, column 2"),
    (sparse.csr_array(with_value(np.nan).astype(float)), ValueError, "NaN .* row 7, column 2"),
    (np.ma.masked_equal(with_value(-1).astype(float), -1), ValueError, "masked .* row 7, column 2"),
    (
        [np.ma.masked_less(row, 0) for row in with_value(-1).astype(float)],
        ValueError,
        "masked .* row 7, column 2",
    ),
    (pd.DataFrame({"a": list(DATA), "b": 1}), TypeError, "numpy.stack"),
    ((row for row in DATA), TypeError, "generator"),
    (np.zeros((2, 2, 4)), ValueError, r"shape \(2, 2, 4\)"),
]


@pytest.mark.parametrize(("table", "error", "message"), REFUSED)
def test_bad_tables_are_refused(table, error, message):
    with pytest.raises(error, match=message):
        Index(table)
    with pytest.raises(error, match=message):
        Index(DATA).query(table)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "empty"),
        (np.empty((0, 3)), "empty"),
        (np.empty((3, 0)), "empty"),
        (sparse.csr_array((0, 3)), "empty"),
        ([1.0, 2.0], r"reshape\(-1, 1\)"),
        (3.0, "must be 2-D"),
    ],
)
def test_bad_shapes_of_data_are_refused(data, message):
    with pytest.raises(ValueError, match=message):
        Index(data)


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        (5, r"did you mean k=5\?"),
        (np.zeros(3), "has 3 columns, but the data has 4"),
        (np.zeros((2, 5)), "have 5 columns, but the data has 4"),
        (sparse.csr_array((2, 5)), "have 5 columns, but the data has 4"),
    ],
)
def test_bad_shapes_of_queries_are_refused(queries, message):
    with pytest.raises(ValueError, match=message):
        Index(DATA).query(queries)


def test_a_sparse_column_out_of_range_is_refused():
    table = sparse.csr_array(DATA)
    table.indices[-1] = 9
    with pytest.raises(ValueError, match="row 59 of the sparse data has column 9"):
        Index(table)


@pytest.mark.parametrize("library", [pa.table, pa.record_batch])
@pytest.mark.parametrize("unit", ["datetime64[D]", "datetime64[ns]", "timedelta64[s]"])
def test_an_arrow_column_of_dates_is_named(library, unit):
    dates = pa.array(np.arange(2).astype(unit))
    for column in dates, dates.dictionary_encode():
        with pytest.raises(TypeError, match="data must hold real numbers, but column 'when' has"):
            Index(library({"a": [1.0, 2], "when": column}))
