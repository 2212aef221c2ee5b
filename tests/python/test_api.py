"""The Python surface: shapes of results, options, and the errors of each."""

import gc
import pickle
import sys
import weakref

import numpy as np
import pytest

from nearmost import Index, Neighbors, Stats, knn
from oracle import Oracle, assert_same

DATA = np.random.default_rng(1).random((200, 3))
INDEX = Index(DATA, algorithm="kd_tree")
LINE = Index([[0.0], [0.0], [1.0], [5.0]])


def test_an_index_describes_itself():
    assert (len(INDEX), INDEX.shape, INDEX.algorithm) == (200, (200, 3), "kd_tree")
    assert INDEX.nbytes >= DATA.nbytes
    assert repr(INDEX) == (
        f"Index(shape=(200, 3), metric='euclidean', algorithm='kd_tree', nbytes={INDEX.nbytes})"
    )
    assert Index(DATA, metric="l1").metric == "manhattan"
    assert Index(DATA, metric="braycurtis", algorithm="kd_tree").algorithm == "brute"


@pytest.mark.parametrize("form", [np.array, np.float32, list, lambda row: np.repeat(row, 2)[::2]])
def test_one_query_gives_flat_results(form):
    query = form(np.array([0.5, 0.25, 0.75]))
    distances, indices = found = INDEX.query(query, 4, max_distance=0.15)
    expected = INDEX.query([list(query)], 4, max_distance=0.15)
    assert type(found) is Neighbors
    assert (distances.dtype, indices.dtype) == (np.float64, np.int64)
    assert_same(found, [part[0] for part in expected])
    np.testing.assert_array_equal(found.found, distances < np.inf)
    assert found.to_csr().shape == (1, 200)
    assert INDEX.count_radius(query, radius=0.15) == found.found.sum() < 4


@pytest.mark.parametrize("nothing", [[], np.empty((0, 3))])
def test_no_queries_give_empty_results(nothing):
    assert INDEX.query(nothing, 2).indices.shape == knn(DATA, nothing, 2).indices.shape == (0, 2)
    assert INDEX.query(nothing, 2).to_csr().shape == (0, 200)
    assert INDEX.query_radius(nothing, radius=1).offsets.tolist() == [0]
    assert INDEX.count_radius(nothing, radius=1).shape == (0,)


def test_knn_takes_the_options_of_the_index_and_of_the_query():
    allowed, stats = np.arange(200) % 2 == 0, Stats()
    metric = {"metric": "minkowski", "p": 3, "box_size": 1}
    limits = {"allowed": allowed, "max_distance": 0.2}
    found = knn(DATA, k=3, **metric, **limits, threads=1, stats=stats, traversal="best_first")
    assert_same(found, Index(DATA, **metric).query(k=3, **limits))
    assert stats.distances > 0


def test_empty_slots_fail_loudly():
    found = LINE.query([[4.0]], 2, max_distance=1)
    assert found.indices.tolist() == [[3, 4]]
    assert found.distances.tolist() == [[1, np.inf]]
    assert pickle.loads(pickle.dumps(found)).found.tolist() == [[True, False]]
    assert found._replace(distances=found.distances * 2).to_csr().data.tolist() == [2]


@pytest.mark.parametrize(
    "found",
    [LINE.query(k=2, max_distance=1), LINE.query_radius(radius=1), LINE.query_pairs(radius=1)],
    ids=lambda found: type(found).__name__,
)
def test_graphs_keep_zero_distances_nearest_first(found):
    def parts(graph):
        return graph.shape, graph.indptr.tolist(), graph.indices.tolist(), graph.data.tolist()

    assert parts(found.to_csr(include_self=False)) == (
        ((4, 4), [0, 2, 4, 6, 6], [1, 2, 0, 2, 0, 1], [0, 1, 0, 1, 1, 1])
    )
    assert parts(found.to_csr(include_self=True)) == (
        ((4, 4), [0, 3, 6, 9, 10], [0, 1, 2, 1, 0, 2, 2, 0, 1, 3], [0, 0, 1, 0, 0, 1, 0, 1, 1, 0])
    )
    with pytest.raises(TypeError, match="needs include_self"):
        found.to_csr()


def test_include_self_needs_a_self_search():
    with pytest.raises(ValueError, match="needs a search without queries"):
        LINE.query([[0.0]]).to_csr(include_self=True)


def test_a_radius_for_each_query():
    assert LINE.count_radius([[0], [0], [0]], radius=[0, 1, 5]).tolist() == [2, 3, 4]


def test_searches_add_to_stats():
    once, twice = Stats(), Stats()
    for stats in (once, twice, twice):
        INDEX.query(DATA, 2, stats=stats)
    assert once.leaves > 0
    assert vars(once).pop("plans") == vars(twice).pop("plans") == {"kd_tree"}
    assert vars(twice) == {name: 2 * count for name, count in vars(once).items()}


def test_progress_reaches_a_callable_or_a_bar(capsys):
    reports = []
    INDEX.query(k=2, progress=lambda *report: reports.append(report))
    assert reports[-1] == (200, 200)
    INDEX.count_radius(radius=0.1, progress=True)
    assert "200/200" in capsys.readouterr().err


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    with pytest.raises(ImportError, match="'progress' extra"):
        INDEX.query(progress=True)


def test_borrowed_data_lives_as_long_as_the_index():
    data = DATA.copy()
    alive = weakref.ref(data)
    index = Index(data, copy=False, algorithm="brute")
    del data
    assert alive() is not None
    assert_same(index.query(k=2), Oracle(DATA, None).query(2))
    del index
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"metric": "euclid"}, ValueError, "valid names are: braycurtis, .*, yule"),
        ({"metric": None}, TypeError, "a name or a callable"),
        ({"algorithm": "kdtree"}, ValueError, "auto, brute, kd_tree, ball_tree"),
        ({"p": 1}, ValueError, "did you mean metric 'minkowski'"),
        ({"metric": "minkowski", "p": 0}, ValueError, "p must be above 0"),
        ({"metric": "minkowski", "p": "2"}, TypeError, "parameter p must hold real numbers"),
        ({"metric": "minkowski", "p": 1, "metric_params": {"p": 3}}, ValueError, "give only one"),
        ({"metric": "minkowski", "metric_params": {"V": 1}}, ValueError, "parameters are: p, w"),
        ({"metric_params": [1, 2]}, TypeError, "metric_params must map names to values"),
        ({"leaf_size": 0}, ValueError, "leaf_size must be at least 1"),
        ({"box_size": [1, 1]}, ValueError, "each of the 3 columns"),
        ({"box_size": -1}, ValueError, "box_size"),
        ({"threads": -1}, ValueError, "None uses every CPU"),
        ({"n_neighbors": 3}, TypeError, "n_neighbors"),
    ],
)
def test_bad_options_of_an_index(options, error, message):
    with pytest.raises(error, match=message):
        Index(DATA, **options)
    with pytest.raises(error, match=message):
        knn(DATA, **options)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"k": 0}, ValueError, "k must be at least 1"),
        ({"k": 201}, ValueError, "k is 201, but the data has only 200 rows"),
        ({"k": 2**70}, ValueError, "k must be at most"),
        ({"k": 2.0}, TypeError, "k must be an integer"),
        ({"k": True}, TypeError, "k must be an integer"),
        ({"k": np.array([1, 2])}, TypeError, "k must be an integer"),
        ({"max_distance": np.nan}, ValueError, "max_distance must not be NaN"),
        ({"max_distance": None}, TypeError, "max_distance must be a number"),
        ({"max_distance": -1.0}, ValueError, "must not be negative"),
        ({"max_distance": [1, 2]}, ValueError, "must be one number"),
        ({"allowed": [0, 5]}, TypeError, "a boolean for each row"),
        ({"allowed": [True]}, ValueError, "the data has 200 rows"),
        ({"traversal": "dfs"}, ValueError, "depth_first, best_first, dual_tree"),
        ({"threads": 0}, ValueError, "must be at least 1"),
        ({"progress": "yes"}, TypeError, "True or a callable"),
        ({"stats": {}}, TypeError, "nearmost.Stats"),
    ],
)
def test_bad_options_of_a_query(options, error, message):
    with pytest.raises(error, match=message):
        INDEX.query(DATA[0], **options)


def test_the_advice_for_too_large_a_k_works():
    with pytest.raises(ValueError, match="pass the data as queries"):
        INDEX.query(k=200)
    assert INDEX.query(DATA, 200).found.all()
    with pytest.raises(ValueError, match=r"only 200 rows; use a smaller k$"):
        INDEX.query(k=201)


def test_bad_radii():
    with pytest.raises(ValueError, match="each of the 200 queries"):
        INDEX.query_radius(radius=[1.0])
    with pytest.raises(ValueError, match="radius must not be NaN"):
        INDEX.count_radius(radius=np.nan)
    with pytest.raises(ValueError, match="radius must be one number"):
        INDEX.query_pairs(radius=np.ones(200))
