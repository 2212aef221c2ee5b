"""A column of vectors is a table."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

import nearmost
from oracle import Oracle, assert_same

ROWS = np.random.default_rng(0).random((50, 20), np.float32)


def arrow(cells, kind=pa.list_):
    return pa.array(cells, kind(pa.float32()))


def fixed(cells):
    return pa.array(cells, pa.list_(pa.float32(), 20))


def through_parquet(cells):
    sink = pa.BufferOutputStream()
    pyarrow.parquet.write_table(pa.table({"v": arrow(cells)}), sink, row_group_size=7)
    return pyarrow.parquet.read_table(pa.BufferReader(sink.getvalue()))


VARIABLE = {
    "arrow list": arrow,
    "arrow large list": lambda cells: arrow(cells, pa.large_list),
    "arrow sliced": lambda cells: arrow([[1], None, *cells, [2]])[2:-1],
    "arrow chunked": lambda cells: pa.chunked_array(
        [arrow(cells[:3]), arrow([]), arrow(cells)[3:]]
    ),
    "parquet column": lambda cells: through_parquet(cells)["v"],
    "parquet table": through_parquet,
    "polars list": lambda cells: pl.Series(arrow(cells)),
    "polars frame": lambda cells: pl.DataFrame({"v": arrow([[1], *cells])})[1:],
    "pandas lists": pd.Series,
    "pandas arrays": lambda cells: arrow(cells).to_pandas(),
    "pandas arrow": lambda cells: through_parquet(cells).to_pandas(types_mapper=pd.ArrowDtype)["v"],
    "pandas frame": lambda cells: pd.DataFrame({"v": cells}, index=range(50, 0, -1)),
    "numpy objects": lambda cells: pd.Series(cells).to_numpy(),
}
FIXED = {
    "arrow fixed": fixed,
    "arrow fixed sliced": lambda cells: pa.chunked_array(
        [fixed([None, *cells])[1:9], fixed(cells)[8:]]
    ),
    "polars array": lambda cells: pl.Series(fixed([cells[0], *cells]))[1:],
}
FORMS = VARIABLE | FIXED


@pytest.mark.parametrize("form", FORMS)
def test_as_data_and_as_queries(form):
    column, expected = FORMS[form](ROWS.tolist()), Oracle(ROWS, ROWS).query(3)
    assert_same(nearmost.knn(column, column, 3), expected)
    assert_same(nearmost.Index(column).query(ROWS, 3), expected)
    changing = nearmost.DynamicIndex(columns=20)
    changing.add(column)
    assert_same(changing.query(column, 3), expected)


@pytest.mark.parametrize("form", FORMS)
def test_a_null_or_a_ragged_row_is_named(form):
    faults = [(None, "row 31 of the data is null"), ([1] * 19 + [None], "row 31, column 19")]
    for cell, message in faults + [([1, 2], "row 31 has 2")] * (form in VARIABLE):
        cells = ROWS.tolist()
        cells[31] = cell
        with pytest.raises(ValueError, match=message):
            nearmost.Index(FORMS[form](cells))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int8])
@pytest.mark.parametrize("form", [lambda column: column, pl.Series], ids=["arrow", "polars"])
def test_a_fixed_size_column_is_borrowed_in_its_own_type(dtype, form):
    rows = (100 * ROWS).astype(dtype)
    column = form(pa.FixedSizeListArray.from_arrays(rows.ravel(), 20))
    for copy in True, False:
        assert nearmost.Index(column, copy=copy).nbytes == nearmost.Index(rows, copy=copy).nbytes


@pytest.mark.parametrize("form", FORMS)
def test_a_null_can_be_omitted(form):
    cells, rows = ROWS.tolist(), ROWS.copy()
    cells[31], rows[31] = None, np.nan
    column = FORMS[form](cells)
    found = nearmost.knn(column, column, 3, nan_policy="omit")
    assert_same(found, nearmost.knn(rows, rows, 3, nan_policy="omit"))


@pytest.mark.parametrize("form", ["arrow list", "polars list", *FIXED])
def test_queries_that_are_all_null_find_nothing(form):
    nulls = FORMS[form]([None] * 10)
    found = nearmost.knn(ROWS, nulls, nan_policy="omit").found
    assert found.shape == (10, 1)
    assert not found.any()
    assert len(nearmost.DynamicIndex(ROWS, nan_policy="omit").add(nulls)) == 10
    with pytest.raises(ValueError, match="row 0 of the data is null"):
        nearmost.Index(nulls, nan_policy="omit")


@pytest.mark.parametrize("form", [pa.array, pl.Series])
def test_a_null_inside_a_vector_hides_no_large_integer(form):
    with pytest.raises(ValueError, match=rf"{2**60 + 1} in the data at row 2, column 1"):
        nearmost.Index(form([[0, None], None, [0, 2**60 + 1]]), nan_policy="omit")
    assert len(nearmost.Index(form([[0, None], [0, 2**60]]), nan_policy="omit")) == 2


def test_an_empty_frame_of_vectors_is_no_queries():
    assert nearmost.Index(ROWS).query(pd.DataFrame({"v": list(ROWS)})[:0]).indices.shape == (0, 1)
