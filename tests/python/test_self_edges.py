"""In a graph that includes each row, the row is its own first neighbour, even among duplicates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from nearmost import neighbors

PLACES = np.repeat([[0.0, 2], [3, 0], [3, 4]], 8, axis=0)
ROWS = np.arange(24)


def table_of(graph):
    return graph.indices.reshape(24, -1), graph.data.reshape(24, -1)


@pytest.mark.parametrize("k", [1, 3, 8, 10])
@pytest.mark.parametrize("form", [np.array, np.float32, np.int64, sparse.csr_array, pd.DataFrame])
def test_each_row_comes_first_and_the_others_keep_their_order(form, k):
    indices, distances = table_of(
        neighbors.kneighbors_graph(form(PLACES), k, mode="distance", include_self=True)
    )
    others = neighbors.NearestNeighbors().fit(PLACES).kneighbors(n_neighbors=10)
    assert_array_equal(distances, np.c_[np.zeros(24), others[0][:, : k - 1]])
    assert_array_equal(indices, np.c_[ROWS, others[1][:, : k - 1]])


@pytest.mark.parametrize("source", [PLACES, neighbors.NearestNeighbors().fit(PLACES)])
def test_every_row_has_a_self_edge(source):
    assert neighbors.kneighbors_graph(source, 3, include_self=True).diagonal().sum() == 24
    assert neighbors.kneighbors_graph(source, 3).diagonal().sum() == 0


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("metric", ["euclidean", "jaccard", "precomputed"])
def test_the_transformer_starts_each_row_with_itself(metric, mode):
    data = cdist(PLACES, PLACES) if metric == "precomputed" else PLACES
    transformer = neighbors.KNeighborsTransformer(n_neighbors=3, metric=metric, mode=mode)
    for graph in transformer.fit_transform(data), transformer.transform(data.copy()):
        assert_array_equal(table_of(graph)[0][:, 0], ROWS)


def test_other_queries_of_the_same_shape_keep_the_lowest_row():
    transformer = neighbors.KNeighborsTransformer(n_neighbors=3).fit(PLACES)
    assert_array_equal(table_of(transformer.transform(PLACES[::-1]))[0][:, 0], ROWS[::-1] // 8 * 8)


def test_a_self_edge_has_the_distance_of_its_metric():
    graph = neighbors.kneighbors_graph(
        PLACES, 3, mode="distance", metric="russellrao", include_self=True
    )
    assert_array_equal(graph.diagonal(), (PLACES == 0).mean(axis=1))
    without_diagonal = neighbors.kneighbors_graph(ROWS[:, None], 4, mode="distance")
    transformer = neighbors.KNeighborsTransformer(n_neighbors=1, metric="precomputed")
    assert_array_equal(table_of(transformer.fit_transform(without_diagonal))[1], [[0, 1]] * 24)
