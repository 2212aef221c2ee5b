"""A missing value in a categorical column is NaN, and never one of the categories."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from nearmost import Index, knn
from nearmost.neighbors import KernelDensity, NearestNeighbors
from oracle import assert_same

FRAME = pd.DataFrame({"a": pd.Categorical([1, None, 3]), "b": [1.0, 2, 3]})
TABLE = pa.Table.from_pandas(FRAME)
PLAIN = np.array([[1, 1], [np.nan, 2], [3, 3]])
FORMS = {
    "pandas": FRAME,
    "pandas with Arrow types": TABLE.to_pandas(types_mapper=pd.ArrowDtype),
    "table": TABLE,
    "table in chunks": pa.concat_tables([TABLE[:1], TABLE[1:]]),
    "record batch": TABLE.to_batches()[0],
    "polars": pl.from_arrow(TABLE),
}


@pytest.mark.parametrize("form", FORMS)
def test_in_a_table(form):
    with pytest.raises(ValueError, match="NaN in the data at row 1, column 0"):
        Index(FORMS[form])
    found = knn(PLAIN, FORMS[form], 3, metric="nan_euclidean")
    assert_same(found, knn(PLAIN, PLAIN, 3, metric="nan_euclidean"))


@pytest.mark.parametrize(
    "query",
    [
        TABLE["a"],
        TABLE["a"].chunk(0),
        [TABLE["a"]],
        FRAME["a"],
        FORMS["polars"]["a"],
        FORMS["pandas with Arrow types"]["a"],
    ],
    ids=["chunked", "array", "list of chunked", "pandas", "polars", "pandas with Arrow types"],
)
def test_in_one_query(query):
    with pytest.raises(ValueError, match="NaN in the queries at row 0, column 1"):
        knn(np.eye(3), query)


def test_a_null_is_not_taken_for_a_large_integer():
    column = pa.DictionaryArray.from_arrays(pa.array([None, 0]), pa.array([2**60 + 1]))
    with pytest.raises(ValueError, match=r"integer \d+ in the data at row 1, column 0"):
        Index(pa.table({"a": column, "b": [1.0, 2]}), metric="nan_euclidean")


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # A record batch.
@pytest.mark.parametrize("form", FORMS)
def test_in_the_estimators(form):
    good = pd.DataFrame({"a": [1.0, 2, 3], "b": [1.0, 2, 3]})
    for use in (
        NearestNeighbors().fit,
        NearestNeighbors(n_neighbors=1).fit(good).kneighbors,
        KernelDensity().fit,
        KernelDensity().fit(good).score_samples,
    ):
        with pytest.raises(ValueError, match=r"NaN in the \w+ at row 1, column 0"):
            use(FORMS[form])


@pytest.mark.parametrize("estimator", [NearestNeighbors, KernelDensity])
def test_the_estimators_name_an_arrow_column_of_dates(estimator):
    with pytest.raises(TypeError, match="column 'when' has dtype date32"):
        estimator().fit(TABLE.append_column("when", pa.array([0, 1, 2], pa.date32())))
