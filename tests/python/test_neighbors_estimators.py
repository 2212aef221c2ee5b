"""The estimators of nearmost.neighbors, beside scikit-learn's and inside its tools."""

import inspect
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.neighbors as theirs
from imblearn.under_sampling import CondensedNearestNeighbour
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import DistanceMetric
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import nearmost.neighbors as ours
from nearmost.neighbors._sklearn_compat import threads_for

RNG = np.random.default_rng(0)
X, QUERIES = RNG.random((120, 3)), RNG.random((25, 3))
LABELS = RNG.choice(["ash", "elm", "oak"], (120, 2))
TARGETS = RNG.normal(size=(120, 2))
OWN = [name for name in ours.__all__ if getattr(ours, name) != getattr(theirs, name)]
ESTIMATORS = [name for name in OWN if hasattr(getattr(ours, name), "fit")]


def both(name, *data, **params):
    return [getattr(module, name)(**params).fit(*data) for module in (ours, theirs)]


def test_names_and_metric_lists_are_scikit_learns():
    assert sorted(ours.__all__) == sorted(theirs.__all__)
    assert not any(name.startswith("VALID") for name in OWN)


@pytest.mark.parametrize("name", [name for name in OWN if not name.endswith("Tree")])
def test_signatures_are_scikit_learns(name):
    def described(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    own, model = getattr(ours, name), getattr(theirs, name)
    assert described(own) == described(model)
    for method, function in inspect.getmembers(model, inspect.isfunction):
        if not method.startswith("_"):
            assert described(getattr(own, method)) == described(function), method


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_is_an_instance_of_scikit_learns_class(name):
    assert isinstance(getattr(ours, name)(), getattr(theirs, name))


def test_a_library_that_checks_the_class_takes_ours():
    labels = np.arange(120) % 4 == 0
    own, model = (
        CondensedNearestNeighbour(n_neighbors=module.KNeighborsClassifier(1), random_state=0)
        for module in (ours, theirs)
    )
    assert_array_equal(own.fit_resample(X, labels)[0], model.fit_resample(X, labels)[0])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [*(getattr(ours, name)() for name in ESTIMATORS), ours.LocalOutlierFactor(novelty=True)],
    ids=repr,
)
def test_check_estimator(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_fitted_attributes_are_scikit_learns(name):
    frame = pd.DataFrame(X, columns=list("abc"))
    own, model = both(name, frame, np.arange(120) % 3)
    for attribute, value in vars(model).items():
        if attribute.endswith("_") and not attribute.startswith("_") and attribute != "tree_":
            same = assert_allclose if np.asarray(value).dtype.kind == "f" else assert_array_equal
            same(getattr(own, attribute), value)


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: 1 / (1 + d)])
@pytest.mark.parametrize("outputs", [0, slice(None)])
@pytest.mark.parametrize("family", ["KNeighbors", "RadiusNeighbors"])
def test_votes_and_means_match(family, outputs, weights):
    size = {"n_neighbors": 6} if family == "KNeighbors" else {"radius": 0.4}
    for queries in (np.vstack([QUERIES, X[:5]]), None):
        own, model = both(f"{family}Classifier", X, LABELS[:, outputs], weights=weights, **size)
        assert_array_equal(own.predict(queries), model.predict(queries), strict=True)
        assert_allclose(own.predict_proba(queries), model.predict_proba(queries), rtol=1e-12)
        own, model = both(f"{family}Regressor", X, TARGETS[:, outputs], weights=weights, **size)
        assert_allclose(own.predict(queries), model.predict(queries), atol=1e-13)


def test_exact_matches_decide_alone_and_a_tie_goes_to_the_first_class():
    model = ours.KNeighborsClassifier(3, weights="distance").fit([[0], [0], [1]], ["B", "A", "B"])
    assert model.predict([[0]]).tolist() == ["A"]
    assert model.predict_proba([[0]]).tolist() == [[0.5, 0.5]]


def test_a_class_for_each_row_needs_no_table_of_classes():
    points = np.random.default_rng(1).random((100_000, 2))
    with pytest.warns(UserWarning, match="number of unique classes"):
        model = ours.KNeighborsClassifier(3).fit(points, np.arange(len(points)))
    assert_array_equal(model.predict(None), model.kneighbors()[1].min(axis=1))


def test_an_undefined_distance_has_no_vote():
    model = ours.KNeighborsRegressor(2, weights="distance", metric="nan_euclidean")
    assert model.fit([[np.nan, 1], [2, np.nan]], [10, 20]).predict([[1, np.nan]]) == [20]


@pytest.mark.parametrize("name", ["KNeighborsRegressor", "RadiusNeighborsRegressor"])
def test_weights_of_the_wrong_shape_are_refused(name):
    model = getattr(ours, name)(weights=lambda d: [[1, 1]] * len(d)).fit(X, TARGETS)
    with pytest.raises(ValueError, match=r"shape|one weight for each"):
        model.predict(QUERIES)


@pytest.mark.parametrize("algorithm", ["auto", "brute", "kd_tree", "ball_tree"])
def test_offset_data_is_exact_and_the_estimator_owns_it(algorithm):
    offset = np.array([1.7e9, 0, 0])
    data, queries, targets = X + offset, QUERIES + offset, TARGETS.copy()
    nearest = np.linalg.norm(queries[:, None] - data, axis=2).argmin(axis=1)
    model = ours.KNeighborsRegressor(1, algorithm=algorithm).fit(data, targets)
    data[:], targets[:] = 0, 0
    assert_array_equal(model.predict(queries), TARGETS[nearest])


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("manhattan", {}),
        ("minkowski", {"p": 3}),
        ("minkowski", {"p": 1.5, "w": np.array([1.0, 2, 3])}),
        ("seuclidean", {"V": np.array([1.0, 2, 3])}),
        ("mahalanobis", {"V": np.cov(X.T)}),
        ("pyfunc", {"func": lambda a, b, by: by * np.abs(a - b).sum(), "by": 2}),
        ("matching", {}),
    ],
)
def test_distance_metric_objects(name, params):
    metric = DistanceMetric.get_metric(name, **params)
    data = X.round() if name == "matching" else X
    distances, _ = ours.NearestNeighbors(metric=metric).fit(data).kneighbors(data[:4])
    assert_allclose(distances, np.sort(metric.pairwise(data[:4], data))[:, :5], atol=1e-12)


def test_only_a_ball_tree_takes_a_callable_for_a_true_metric():
    calls = []

    def length(a, b, power):
        calls.append(1)
        return np.linalg.norm(a - b) ** power

    expected = ours.NearestNeighbors().fit(X).kneighbors(QUERIES)[1]
    for algorithm, power in [("auto", 4), ("ball_tree", 1)]:
        options = {"algorithm": algorithm, "metric": length, "metric_params": {"power": power}}
        model = ours.NearestNeighbors(**options).fit(X)
        calls.clear()
        assert_array_equal(model.kneighbors(QUERIES)[1], expected)
        assert (len(calls) == len(X) * len(QUERIES)) == (algorithm == "auto")


def test_unsorted_radius_results_are_in_row_order():
    found = ours.NearestNeighbors(radius=0.4).fit(X).radius_neighbors(QUERIES)[1]
    for query, rows in zip(QUERIES, found, strict=True):
        assert_array_equal(rows, np.flatnonzero(np.linalg.norm(X - query, axis=1) <= 0.4))


def test_a_graph_without_its_diagonal_keeps_its_nearest_rows():
    graph = ours.kneighbors_graph(X, 4, mode="distance")
    found = ours.NearestNeighbors(n_neighbors=3, metric="precomputed").fit(graph).kneighbors()
    assert_array_equal(found, ours.NearestNeighbors(n_neighbors=3).fit(X).kneighbors())


@pytest.mark.parametrize("interface", ["spmatrix", "sparray"])
def test_graphs_follow_the_sparse_interface(interface):
    with sklearn.config_context(sparse_interface=interface):
        own, model = (m.kneighbors_graph(X, 3, mode="distance") for m in (ours, theirs))
    assert type(own) is type(model)
    assert_allclose(own.toarray(), model.toarray())


@pytest.mark.parametrize(
    ("params", "data", "message"),
    [
        ({"n_neighbors": 0}, X, "The 'n_neighbors' parameter of NearestNeighbors must be"),
        ({"n_jobs": 0}, X, "The 'n_jobs' parameter"),
        ({"metric": "cosine", "algorithm": "kd_tree"}, X, "Metric 'cosine' not valid"),
        ({"metric": "mahalanobis"}, X, "either V or VI"),
        ({"metric": "precomputed"}, X, "must be square"),
        ({}, np.where(X[7, 2] == X, np.nan, X), "Input X contains NaN.*row 7, column 2"),
        ({}, np.where(X[7, 2] == X, np.inf, X), "Input X contains infinity"),
    ],
)
def test_refusals_come_from_fit(params, data, message):
    model = ours.NearestNeighbors(**params)
    with pytest.raises(ValueError, match=message):
        model.fit(data)


def test_a_tree_refuses_sparse_queries():
    with pytest.raises(ValueError, match="kd_tree does not work with sparse matrices"):
        ours.NearestNeighbors().fit(X).kneighbors(sparse.csr_array(QUERIES))


def test_fitting_on_a_tree_checks_the_labels():
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        ours.KNeighborsClassifier().fit(ours.KDTree(X), LABELS[:5])


def test_scikit_learns_own_tree_is_refused_by_name():
    with pytest.raises(TypeError, match="scikit-learn's KDTree"):
        ours.NearestNeighbors().fit(theirs.KDTree(X))


def test_labels_that_no_longer_fit_the_index_are_refused():
    model = ours.KNeighborsClassifier().fit(X[:6], LABELS[:6, 0])
    with pytest.raises(ValueError, match="Unknown label type"):
        model.fit(X, TARGETS[:, 0])
    with pytest.raises(ValueError, match="y has 6 rows"):
        model.predict(QUERIES)
    model.fit(X, LABELS[:, 0]).classes_ = np.array(["ash"])
    with pytest.raises(ValueError, match="of only 1"):
        model.predict_proba(QUERIES)


def test_grid_search_on_frames_and_saving(tmp_path):
    frame = pd.DataFrame(X, columns=list("abc"))
    grid = {"kneighborsclassifier__n_neighbors": [1, 7]}
    own, model = (
        GridSearchCV(
            make_pipeline(StandardScaler(), m.KNeighborsClassifier()), grid, cv=3, n_jobs=2
        )
        for m in (ours, theirs)
    )
    with joblib.parallel_config("threading"):
        scores = [s.fit(frame, LABELS[:, 0]).cv_results_["mean_test_score"] for s in (own, model)]
    assert_array_equal(*scores)
    joblib.dump(own, tmp_path / "model")
    for copy in (joblib.load(tmp_path / "model", mmap_mode="r"), pickle.loads(pickle.dumps(own))):
        assert_array_equal(copy.predict(frame), model.predict(frame))


def test_n_jobs_none_shares_the_processors_among_joblib_workers():
    def in_workers(backend, n_jobs):
        return joblib.Parallel(n_jobs, backend)(joblib.delayed(threads_for)() for _ in range(2))

    assert [threads_for(n) for n in (None, -1, 3, -10_000)] == [None, None, 3, 1]
    assert in_workers("threading", 2) == [1, 1]
    assert in_workers("loky", 1) == [None, None]
    assert in_workers("loky", 2) == [None, None]  # whose default is the OMP_NUM_THREADS of each
    with joblib.parallel_config(n_jobs=3):
        assert threads_for() == 3


def test_the_trees_need_no_scikit_learn():
    script = """
import sys
sys.modules["sklearn"] = sys.modules["scipy"] = None
from nearmost import neighbors
print(neighbors.BallTree([[0], [5]]).query([[4]])[1].item())
neighbors.NearestNeighbors
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "1\n"
    assert "'sklearn' extra" in run.stderr
