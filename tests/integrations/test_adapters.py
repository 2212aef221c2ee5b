"""The adapters for UMAP, xarray, scanpy and PyOD, each with the real package."""

import pickle

import numpy as np
import pandas as pd
import pyod.models.knn
import pytest
import scanpy as sc
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from umap import UMAP

from docstrings import check_docstring, public_objects
from nearmost.neighbors import KNeighborsTransformer, NearestNeighbors
from nearmost.umap import precomputed_knn
from nearmost.xarray import TreeAdapter
from oracle import Oracle

X, NEW = np.split(np.random.default_rng(0).random((70, 4), np.float32), [60])
REPEATED = np.tile(X[:6], (10, 1))
PUBLIC = public_objects("nearmost.umap", "nearmost.xarray")


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring(name):
    check_docstring(name, PUBLIC[name])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("data", [X, REPEATED], ids=["distinct", "repeated"])
def test_umaps_neighbours_start_with_the_row_itself(data, form):
    indices, distances, _ = precomputed_knn(form(data), 5, metric="manhattan")
    others = Oracle(data, metric="manhattan").query(4)
    assert_array_equal(indices, np.c_[np.arange(60), others[1]])
    assert_array_equal(distances, np.c_[np.zeros(60), others[0]].astype(np.float32), strict=True)


@pytest.mark.filterwarnings("error:precomputed_knn")
@pytest.mark.parametrize(
    ("form", "metric"), [(np.array, "cosine"), (sparse.csr_matrix, "euclidean")]
)
def test_umap_transforms_as_after_its_own_exact_search_also_when_unpickled(form, metric):
    options = {"n_neighbors": 6, "metric": metric, "transform_mode": "graph"}
    model = UMAP(**options, precomputed_knn=precomputed_knn(form(X), 8, metric=metric)).fit(form(X))
    expected = UMAP(**options).fit(X).transform(NEW).toarray()
    for each in model, pickle.loads(pickle.dumps(model)):
        assert_allclose(each.transform(form(NEW)).toarray(), expected, atol=1e-3)


def test_umap_updates_with_exact_neighbours():
    model = UMAP(6, precomputed_knn=precomputed_knn(X, 6), n_epochs=11).fit(X)
    model.update(NEW)
    expected = UMAP(6, n_epochs=11).fit(np.vstack([X, NEW])).graph_
    assert_allclose(model.graph_.toarray(), expected.toarray(), atol=1e-4)


def test_umaps_float32_queries_equal_the_rows_that_they_came_from():
    rows = pd.DataFrame({"lon": [0.1, 0.2, 0.3], "lat": [0.7, 0.8, 0.9]})
    for metric in "hamming", "haversine":
        search_index = precomputed_knn(rows, 2, metric=metric)[2]
        assert not search_index.query(rows.to_numpy(np.float32), 1)[1].any()


@pytest.mark.parametrize(
    ("row", "options"), [([1, 1], {"metric": "correlation"}), ([np.nan, 1], {"nan_policy": "omit"})]
)
def test_an_undefined_distance_is_no_edge_for_umap(row, options):
    indices, distances, _ = precomputed_knn([row, [0, 1], [0, 2]], 3, **options)
    assert indices.tolist() == [[0, -1, -1], [1, 2, -1], [2, 1, -1]]
    assert_array_equal(np.isinf(distances), indices < 0)


@pytest.mark.parametrize(
    ("n_neighbors", "metric", "message"),
    [(1, "l2", "at least 2"), (61, "l2", "at most 60"), (5, "inner_product", "negative distance")],
)
def test_precomputed_knn_refuses_what_umap_cannot_use(n_neighbors, metric, message):
    with pytest.raises(ValueError, match=message):
        precomputed_knn(X, n_neighbors, metric=metric)


def numbered_grid(points, **options):
    """Each cell holds its position in `points`."""
    coords = {name: (("j", "i"), points[:, at].reshape(6, 10)) for at, name in enumerate("ba")}
    return xr.DataArray(np.arange(60).reshape(6, 10), coords, ("j", "i")).set_xindex(
        ["b", "a"], xr.indexes.NDPointIndex, tree_adapter_cls=TreeAdapter, **options
    )


def select(grid, points):
    b, a = (xr.Variable("point", column) for column in np.transpose(points))
    return grid.sel(a=a, b=b, method="nearest")


@pytest.mark.parametrize(
    "options",
    [{}, {"metric": "great_circle"}, {"metric": "minkowski", "p": 0.5}, {"box_size": 40}],
    ids=str,
)
def test_xarray_selects_the_nearest_cell(options):
    points, labels = ((each[:, :2] - 0.5) * [180, 360] for each in (X, NEW))
    expected = Oracle(points, labels, **options).query(1)[1][:, 0]
    grid = numbered_grid(points, **options)
    for each in grid, grid.copy(deep=True), pickle.loads(pickle.dumps(grid)):
        assert_array_equal(select(each, labels), expected)


def test_xarray_skips_missing_coordinates_and_refuses_a_missing_label():
    points = np.where(np.arange(60)[:, None] < 30, np.nan, X[:, :2])
    grid = numbered_grid(points, nan_policy="omit")
    expected = 30 + Oracle(points[30:], NEW[:, :2]).query(1)[1][:, 0]
    assert_array_equal(select(grid, NEW[:, :2]), expected)
    with pytest.raises(ValueError, match="label 1 has no nearest point"):
        select(grid, [[0, 0], [np.nan, 0]])
    assert_array_equal(grid + numbered_grid(points, nan_policy="omit"), 2 * grid)


def test_xarray_does_not_align_other_coordinates():
    with pytest.raises(ValueError, match="cannot align"):
        xr.align(numbered_grid(X[:, :2]), numbered_grid(X[:, 2:]), join="exact")


def scanpys_graphs(rows, **options):
    cells = sc.AnnData(rows)
    sc.pp.neighbors(cells, **options)
    return cells.obsp["distances"], cells.obsp["connectivities"]


def test_scanpy_gets_the_connectivities_of_its_own_exact_search():
    ours = scanpys_graphs(X, transformer=KNeighborsTransformer(n_neighbors=8))[1]
    assert_allclose(ours.toarray(), scanpys_graphs(X, n_neighbors=8)[1].toarray(), atol=1e-4)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_scanpy_gets_each_cell_first_among_its_duplicates(form, metric):
    transformer = KNeighborsTransformer(n_neighbors=4, metric=metric)
    distances, connectivities = scanpys_graphs(form(REPEATED), transformer=transformer)
    assert_array_equal(distances.indices[distances.indptr[:-1]], np.arange(60))
    cells, neighbors = connectivities.nonzero()
    assert set(cells) == set(range(60))
    assert (cells != neighbors).all() and (cells % 6 == neighbors % 6).all()


@pytest.mark.parametrize("options", [{}, {"method": "mean", "metric": "cosine"}], ids=str)
def test_pyod_gives_the_same_scores(options, monkeypatch):
    data = X.astype(float)
    theirs = pyod.models.knn.KNN(**options).fit(data)
    monkeypatch.setattr(pyod.models.knn, "NearestNeighbors", NearestNeighbors)
    ours = pyod.models.knn.KNN(**options).fit(data)
    assert type(ours.neigh_) is NearestNeighbors
    assert_allclose(ours.decision_scores_, theirs.decision_scores_)
    assert_allclose(ours.decision_function(NEW), theirs.decision_function(NEW), rtol=1e-5)
