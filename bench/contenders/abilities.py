"""Which workloads each peer is a serious contender for. Decided without importing it."""

from bench.contenders.scans import FAISS_METRICS
from bench.contenders.trees import MINKOWSKI_POWERS
from bench.workload import Workload

MOST_TREE_COLUMNS = 32  # Above this the tree peers are still tried on low intrinsic dimension.
MOST_NOISE_COLUMNS = 14  # Above this a tree prunes next to nothing in uniform or normal noise.
FEWEST_SCAN_COLUMNS = 9
SMALL_BATCH = 1_000
SMALL_JOB_PAIRS = 10**8  # A scan may win a job this small whatever its columns.
INTELEX_METRICS = ("euclidean", "manhattan", "chebyshev", "minkowski", "cosine")
INTELEX_CLASSES = (
    "NearestNeighbors",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "LocalOutlierFactor",
)


def _suits_tree(w: Workload) -> bool:
    is_noise = w.data.source in ("uniform", "normal")
    most_columns = MOST_NOISE_COLUMNS if is_noise else MOST_TREE_COLUMNS
    prunes = w.data.columns <= most_columns or w.data.source in ("surface", "files")
    return prunes and not (w.is_mirror or w.is_sparse or w.weighted or w.data.dtype == "bool")


def _suits_scan(w: Workload) -> bool:
    small = w.phase == "build + query" and w.batch * w.data.rows <= SMALL_JOB_PAIRS
    return small or w.is_sparse or w.data.columns >= FEWEST_SCAN_COLUMNS


def _is_plain(w: Workload) -> bool:
    """A k-NN or radius search with none of the constraints that only some trees offer."""
    return w.box_size is None and (w.task == "radius" or (w.task == "knn" and w.radius is None))


def _is_floating(w: Workload) -> bool:
    return w.data.dtype in ("float32", "float64")


def is_brief(w: Workload) -> bool:
    """Whether starting threads may cost more than it saves."""
    is_light = _suits_tree(w) or w.data.rows <= SMALL_BATCH
    return w.batch == 1 or (w.batch <= SMALL_BATCH and is_light and w.threads != 1)


def takes_unit_vectors(w: Workload) -> bool:
    """Whether a Euclidean peer can do the job on unit vectors, whose order is that of haversine."""
    return w.metric == "haversine" and w.task == "knn" and _is_plain(w)


def scipy(w: Workload) -> bool:
    has_metric = w.metric in MINKOWSKI_POWERS or (w.p or 0) >= 1
    return w.task == "spatial" or (_suits_tree(w) and has_metric)


def flannrust(w: Workload) -> bool:
    has_task = w.task in ("knn", "radius") and w.box_size is None
    has_metric = w.metric in ("euclidean", "sqeuclidean", "manhattan") or takes_unit_vectors(w)
    return _suits_tree(w) and _is_floating(w) and has_task and has_metric


def napf(w: Workload) -> bool:
    return flannrust(w) and _is_plain(w)


def pykdtree(w: Workload) -> bool:
    return flannrust(w) and w.task == "knn" and w.metric != "manhattan"


def pykdtree_mask(w: Workload) -> bool:
    return pykdtree(w) and w.allowed is not None


def faiss(w: Workload) -> bool:
    if w.is_sparse or w.weighted or not (_is_plain(w) and _suits_scan(w)):
        return False
    if w.task == "radius":
        return w.metric == "euclidean"
    return w.metric in FAISS_METRICS or w.metric == "hamming"


def usearch(w: Workload) -> bool:
    return w.metric == "jaccard" and w.task == "knn" and _is_plain(w) and not w.is_sparse


def sparse_dot_topn(w: Workload) -> bool:
    return w.is_sparse and w.task == "knn" and w.metric in ("cosine", "inner_product")


def _is_sklearn_search(w: Workload) -> bool:
    is_search = _is_plain(w) or (w.task == "count" and w.box_size is None)
    return is_search and w.metric != "inner_product"


def sklearn(w: Workload) -> bool:
    """Its own tree is left out where SciPy's, which is faster throughout, can do the job."""
    outrun = _few_columns(w) and scipy(w) and w.task != "count"
    return w.task == "neighbors" or (_is_sklearn_search(w) and not outrun)


def sklearn_brute(w: Workload) -> bool:
    """Its `auto` scans above 15 columns, so forcing a scan is only news below that."""
    return _is_sklearn_search(w) and not w.is_sparse and _suits_scan(w) and _few_columns(w)


def intelex(w: Workload) -> bool:
    """Only what it accelerates: for the rest it calls scikit-learn."""
    if w.task == "neighbors":
        return w.call.startswith(INTELEX_CLASSES) and "radius" not in w.call
    is_dense_knn = w.task == "knn" and _is_plain(w) and not (w.is_sparse or w.weighted)
    return is_dense_knn and w.metric in INTELEX_METRICS and (w.p or 1) >= 1


def intelex_brute(w: Workload) -> bool:
    return intelex(w) and sklearn_brute(w)


def _few_columns(w: Workload) -> bool:
    return w.data.columns <= 15
