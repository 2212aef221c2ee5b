"""`KNNImputer` against a plain loop and against scikit-learn's."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.impute
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import check_estimator

from nearmost.impute import KNNImputer, _donors
from oracle import Oracle


def filled_by_a_loop(data, queries, k, weights):
    oracle, filled = Oracle(data, queries, metric="nan_euclidean"), queries.copy()
    for query, column in np.argwhere(np.isnan(queries)):
        rows = [row for row in oracle.rankings[query] if not np.isnan(data[row, column])][:k]
        rows = [row for row in rows if not np.isnan(oracle.table[query, row])]
        distances, shares = oracle.table[query, rows], None
        if weights == "distance":
            shares = 1 / distances if distances.all() else distances == 0
        values = data[:, column]
        filled[query, column] = (
            np.average(values[rows], None, shares) if rows else np.nanmean(values)
        )
    return filled


def with_gaps(table, share, rng):
    return np.where(rng.random(table.shape) < share, np.nan, table)


def two_surveys(rng):
    """Rows lack the same columns as their nearest rows, so that no short list holds a donor."""
    table = rng.random((300, 8))
    table[:150, 0] += 10
    table[:150, 2:5] = table[150:, 5:] = np.nan
    return table


def a_rare_column(rng):
    table = with_gaps(rng.random((200, 6)), 0.3, rng)
    table[:, 0] = [1, 2, *[np.nan] * 198]
    return table


TABLES = {
    "few gaps": lambda rng: with_gaps(rng.random((200, 5)), 0.02, rng),
    "many gaps": lambda rng: with_gaps(rng.random((120, 21)), 0.3, rng),
    "rows that share nothing": lambda rng: with_gaps(rng.random((60, 4)), 0.8, rng),
    "ties": lambda rng: with_gaps(rng.integers(3, size=(200, 6)), 0.3, rng),
    "two surveys": two_surveys,
    "a rare column": a_rare_column,
}


@pytest.mark.parametrize(("k", "weights"), [(1, "uniform"), (5, "uniform"), (4, "distance")])
@pytest.mark.parametrize("table", TABLES)
def test_it_equals_a_plain_loop(table, k, weights, rng, monkeypatch):
    monkeypatch.setattr(_donors, "_MAX_BATCH_NEIGHBORS", 2000)
    data, others = TABLES[table](rng), TABLES[table](rng)[::5]
    imputer = KNNImputer(n_neighbors=k, weights=weights).fit(data)
    for queries in data, others:
        assert_allclose(imputer.transform(queries), filled_by_a_loop(data, queries, k, weights))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"add_indicator": True},
        {"add_indicator": True, "missing_values": -1},
        {"weights": lambda distances: np.exp(-distances)},
        {"metric": lambda a, b, missing_values: np.nanmean(abs(a - b))},
    ],
)
def test_a_frame_comes_out_as_from_scikit_learn(options, dtype, rng):
    table = with_gaps(rng.random((40, 9)), 0.1, rng).astype(dtype)
    table[:, 1], table[:, 2] = np.nan, rng.random(40)
    frame = pd.DataFrame(table, columns=list("abcdefghi"))
    frame = frame.fillna(options.get("missing_values", np.nan))
    ours, theirs = (
        kind(**options).set_output(transform="pandas").fit_transform(frame)
        for kind in (KNNImputer, sklearn.impute.KNNImputer)
    )
    pd.testing.assert_frame_equal(ours, theirs)


def test_an_empty_column_can_be_kept_as_zeros():
    imputer = KNNImputer(n_neighbors=1, keep_empty_features=True)
    imputer.fit([[0, np.nan, 1], [9, np.nan, 2]])
    assert imputer.transform([[8, 5, np.nan]]).tolist() == [[8, 0, 2]]


def test_only_copy_false_fills_in_place_and_a_filled_value_is_never_a_donor(rng):
    data = TABLES["many gaps"](rng)
    original = data.copy()
    expected = KNNImputer().fit_transform(data)
    assert_array_equal(data, original)
    imputer = KNNImputer(copy=False)
    assert imputer.fit_transform(data) is data
    assert_array_equal(data, expected)
    assert_array_equal(pickle.loads(pickle.dumps(imputer)).transform(original), expected)


def test_data_far_from_the_origin_keeps_its_neighbours():
    imputer = KNNImputer(n_neighbors=1).fit([[1e10 + row, row] for row in range(20)])
    assert imputer.transform([[1e10 + 7.25, np.nan]])[0, 1] == 7


def test_a_value_without_any_weight_gets_the_mean_of_its_column():
    imputer = KNNImputer(n_neighbors=1, weights=np.zeros_like).fit([[0, 1], [1, 5]])
    assert imputer.transform([[0, np.nan]])[0, 1] == 3


@pytest.mark.filterwarnings("ignore")
def test_it_passes_scikit_learns_estimator_checks():
    assert isinstance(KNNImputer(), sklearn.impute.KNNImputer)
    check_estimator(KNNImputer())
