"""An integer that float64 would round is refused, in whatever container it comes."""

from collections import deque
from decimal import Decimal
from fractions import Fraction

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import nearmost.dask
from nearmost import Index, knn, neighbors, spatial

BIG = 2**60


def integers(value):
    return np.array([[1, 2], [3, BIG], [5, value], [7, 8]])


def mixed_columns(value):
    return {"a": [1.0, 3.0, 5.0, 7.0], "b": [2, BIG, value, 8]}


def mixed_rows(value):
    return [list(row) for row in zip(*mixed_columns(value).values(), strict=True)]


def unsorted_csr(value):
    rows = sparse.csr_array(integers(value)[:, ::-1])
    return sparse.csr_array((rows.data, 1 - rows.indices, rows.indptr))


FORMS = {
    "int64": integers,
    "uint64": lambda value: integers(value).astype("u8"),
    "big-endian": lambda value: integers(value).astype(">i8"),
    "list": lambda value: integers(value).tolist(),
    "list with floats": mixed_rows,
    "deque": lambda value: deque(mixed_rows(value)),
    "list of arrays": lambda value: [np.array([1.0, 2]), *integers(value)[1:]],
    "objects": lambda value: np.array(mixed_rows(value), object),
    "pandas": lambda value: pd.DataFrame(mixed_columns(value)),
    "nullable": lambda value: pd.DataFrame(mixed_columns(value)).astype({"b": "Int64"}),
    "polars": lambda value: pl.DataFrame(mixed_columns(value)),
    "int128": lambda value: pl.DataFrame(mixed_columns(value)).cast({"b": pl.Int128}),
    "arrow": lambda value: pa.table(mixed_columns(value)),
    "csr": lambda value: sparse.csr_array(integers(value)),
    "csc": lambda value: sparse.csc_array(integers(value)),
    "unsorted csr": unsorted_csr,
}
MESSAGE = f"integer {BIG + 1} in the {{}} at row 2, column 1.*subtract.*convert"


def sharded(*arguments, **options):
    return dask.compute(*nearmost.dask.knn(*arguments, **options), scheduler="sync")


@pytest.mark.parametrize("search", [knn, sharded])
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_only_an_inexact_integer_is_refused(form, search):
    exact = form(BIG + 256)
    assert search(exact, exact, 2)[0][2].tolist() == [0, np.hypot(2, 256)]
    with pytest.raises(ValueError, match=MESSAGE.format("data")):
        search(form(BIG + 1), exact)
    with pytest.raises(ValueError, match=MESSAGE.format("queries")):
        search(exact, form(BIG + 1))


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_boolean_metric_takes_any_integer(form):
    assert not knn(form(BIG + 1), form(BIG + 1), 4, metric="jaccard").distances.any()


@pytest.mark.parametrize("metric", ["euclidean", "seuclidean"])
@pytest.mark.parametrize(
    "table",
    [da.from_array(integers(BIG + 1), 2), dd.from_pandas(FORMS["pandas"](BIG + 1), npartitions=2)],
    ids=["array", "frame"],
)
def test_dask_names_the_row_of_the_whole_table(table, metric):
    with pytest.raises(ValueError, match=MESSAGE.format("data")):
        sharded(table, metric=metric)
    with pytest.raises(ValueError, match=MESSAGE.format("queries")):
        sharded(integers(0), table, metric=metric)


@pytest.mark.parametrize(
    "frame", [lambda c: pd.DataFrame(c, dtype="Int64"), pl.DataFrame, pa.table]
)
def test_a_missing_value_hides_no_integer(frame):
    with pytest.raises(ValueError, match=MESSAGE.format("data")):
        Index(frame({"a": [1, 2, 3], "b": [None, BIG, BIG + 1]}), metric="nan_euclidean")


@pytest.mark.parametrize(
    "query",
    [
        [0.5, BIG + 1],
        np.array([0, BIG + 1]),
        pd.Series([None, BIG + 1], dtype="Int64"),
        pl.Series([None, BIG + 1]),
        pa.array([None, BIG + 1]),
    ],
)
def test_one_query_is_checked(query):
    with pytest.raises(ValueError, match="queries at row 0, column 1"):
        Index(integers(0)).query(query)


@pytest.mark.parametrize("rows", [1, 100])
def test_exactness_is_decided_as_python_decides_it(rows):
    steps = (-1024, -2, -1, 0, 1, 2, 1024)
    near_powers = [2**power + step for power in (52, 53, 54, 62, 63, 64, 70) for step in steps]
    for value in [*near_powers, *(-value for value in near_powers)]:
        for table in [[value]] * rows, np.array([[0]] * rows + [[value]], np.array(value).dtype):
            if float(value) == value:
                assert knn(table, [float(value)]).distances == 0
            else:
                with pytest.raises(ValueError, match=f"integer {value} in"):
                    Index(table)


def test_repeated_sparse_entries_are_checked_by_their_sum():
    with pytest.raises(ValueError, match=f"integer {BIG + 1} in the data at row 0, column 1"):
        Index(sparse.csr_array(([BIG, 1], [1, 1], [0, 2]), (1, 2)))


@pytest.mark.parametrize("name", FORMS)
def test_the_mirrors_round_as_their_originals_do(name):
    table = FORMS[name](BIG + 1)
    found = [neighbors.NearestNeighbors().fit(table).kneighbors(table, 2)]
    if not sparse.issparse(table):
        found += [tree(table).query(table, 2) for tree in (neighbors.KDTree, spatial.KDTree)]
    assert all(distances[2].tolist() == [0, 2] for distances, _ in found)


def test_the_advice_works():
    table = np.array([[BIG], [BIG + 1]])
    assert knn(table - BIG).distances.tolist() == [[1], [1]]
    assert knn(table.astype(float)).distances.tolist() == [[0], [0]]


@pytest.mark.parametrize(
    "data",
    [
        [[Decimal(BIG + 1)]],
        [[Fraction(BIG + 1)]],
        np.array([[BIG + 1]], np.longdouble),
        *(table({"a": [Decimal(BIG + 1)]}) for table in (pd.DataFrame, pl.DataFrame, pa.table)),
    ],
    ids=["Decimal", "Fraction", "long double", "pandas", "polars", "arrow"],
)
def test_types_that_hold_fractions_are_rounded(data):
    assert knn(data, [float(BIG)]).distances.tolist() == [0]
