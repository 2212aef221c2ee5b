"""`KDTree` and `BallTree`, which need no scikit-learn."""

from __future__ import annotations

from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from nearmost._arguments import as_count, as_flag, as_float
from nearmost._arrays import as_floats
from nearmost._build import metric_name
from nearmost._docstrings import documented
from nearmost._errors import short_repr
from nearmost._index import Index
from nearmost._input import as_queries
from nearmost._pairs import count_pairs
from nearmost._search import SearchContext, Stats
from nearmost._sparse import is_sparse
from nearmost.neighbors._metrics import VALID_METRICS, for_index, resolve, sklearn_metric_error
from nearmost.neighbors._option_docs import TREE, TREE_SEARCHING
from nearmost.neighbors._sklearn_compat import (
    rows_of,
    sklearn_error_messages,
    split_by_query,
    threads_for,
    with_integers_rounded,
)

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import ArrayLike, NDArray

    from nearmost._arrays import Floats, Ints
    from nearmost._build import Algorithm
    from nearmost._search import Traversal

# These are in the order of the core's enum.
KERNELS = ("gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine")
_NODE = np.dtype([("idx_start", "i8"), ("idx_end", "i8"), ("is_leaf", "i8"), ("radius", "f8")])


class BinaryTree:
    """The base of `KDTree` and `BallTree`."""

    valid_metrics: ClassVar[list[str]]
    _fit_method: ClassVar[Algorithm]

    def __init__(
        self,
        data: ArrayLike,
        leaf_size: int = 40,
        metric: Any = "minkowski",
        sample_weight: ArrayLike | None = None,
        **kwargs: Any,
    ) -> None:
        metric, params = resolve(metric, kwargs)
        name = "pyfunc" if callable(metric) else metric_name(metric)
        if name not in self.valid_metrics:
            raise ValueError(f"metric {name} is not valid for {type(self).__name__}")
        if name in ("minkowski", "p") and as_float(params.get("p", 2), "p") < 1:
            raise ValueError(f"p must be at least 1 in a tree, but is {params['p']}")
        rows = _dense(data)
        if rows.ndim == 2 and (error := sklearn_metric_error(metric, params, rows.shape[1])):
            raise error
        with sklearn_error_messages():
            self._index = Index(
                rows,
                metric=for_index(metric, prunes=True),
                metric_params=params,
                algorithm=self._fit_method,
                leaf_size=leaf_size,
                threads=threads_for(),
            )
        self.sample_weight = (
            None if sample_weight is None else as_floats(sample_weight, "sample_weight").copy()
        )
        if self.sample_weight is not None and self.sample_weight.shape != (len(rows),):
            raise ValueError(f"sample_weight must have one value for each of the {len(rows)} rows")
        self.sum_weight = float(
            len(rows) if self.sample_weight is None else self.sample_weight.sum()
        )
        self._has_nodes = self._index.algorithm != "brute" and not callable(metric)
        self._calls = 0
        self._last_query = Stats()

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in vars(self).items() if name not in ("data", "_arrays")
        }

    @cached_property
    def data(self) -> Floats:
        """A copy of the rows."""
        return np.asarray(rows_of(self._index))

    @documented(TREE_SEARCHING)
    def query(
        self,
        X: ArrayLike,
        k: int = 1,
        return_distance: bool = True,
        dualtree: bool = False,
        breadth_first: bool = False,
        sort_results: bool = True,
    ) -> Any:
        """Finds the k nearest rows of each query.

        Args:
            k: How many neighbours to find, up to the number of rows.
            return_distance: False returns only the rows.
            dualtree: Builds a tree of the queries too. It changes only the time.
            breadth_first: Visits the nearest node first. It changes only the time.
            sort_results: Has no effect, since the neighbours are always sorted.

        Returns:
            The distances and the rows, or only the rows. Each has shape (..., k), and is ordered by
            distance and then by row.

        Examples:
            >>> from nearmost.neighbors import KDTree
            >>> KDTree([[0], [1], [5]]).query([[4]], k=2)
            (array([[1., 3.]]), array([[2, 1]]))
        """
        queries, shape = self._queries(X)
        k = as_count(k, "k")
        if k > len(self._index):
            raise ValueError(
                "k must be less than or equal to the number of training points, "
                f"{len(self._index)}, but is {k}"
            )
        one_tree: Traversal = (
            "best_first" if as_flag(breadth_first, "breadth_first") else "depth_first"
        )
        with self._search_options() as options:
            traversal = "dual_tree" if as_flag(dualtree, "dualtree") else one_tree
            found = self._index.query(queries, k, traversal=traversal, **options)
        self._last_query = options["stats"]
        indices = found.indices.reshape(*shape, k)
        if not as_flag(return_distance, "return_distance"):
            return indices
        return found.distances.reshape(*shape, k), indices

    @documented(TREE_SEARCHING)
    def query_radius(
        self,
        X: ArrayLike,
        r: ArrayLike,
        return_distance: bool = False,
        count_only: bool = False,
        sort_results: bool = False,
    ) -> Any:
        """Finds the rows at or within a radius of each query.

        Args:
            r: One radius, or one for each query.
            return_distance: Also returns the distances, after the rows.
            count_only: Returns only the number of rows. It excludes `return_distance`.
            sort_results: Orders each query's rows by distance. It needs `return_distance`.

        Returns:
            The rows, the rows and the distances, or the counts. Each has the shape of X less its
            last axis. Rows and distances are object arrays that hold one array for each query.

        Examples:
            >>> from nearmost.neighbors import KDTree
            >>> KDTree([[0], [1], [5]]).query_radius([[2]], r=2)[0]
            array([0, 1])
        """
        return_distance = as_flag(return_distance, "return_distance")
        count_only = as_flag(count_only, "count_only")
        sort_results = as_flag(sort_results, "sort_results")
        if count_only and return_distance:
            raise ValueError("count_only and return_distance cannot both be true")
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True")
        queries, shape = self._queries(X)
        radii = as_floats(r, "r")
        if radii.shape not in ((), (1,), shape):
            raise ValueError(f"r must be broadcastable to X.shape, but has shape {radii.shape}")
        radii = radii.reshape(() if radii.size == 1 else -1)
        with self._search_options() as options:
            if count_only:
                found: Any = self._index.count_radius(queries, radius=radii, **options)
            else:
                found = self._index._query_radius(
                    queries, radii, by_row=not sort_results, distances=return_distance, **options
                )
        if count_only:
            return found.reshape(shape)
        indices = split_by_query(found.indices, found.offsets).reshape(shape)
        if not return_distance:
            return indices
        return indices, split_by_query(found.distances, found.offsets).reshape(shape)

    @documented(TREE_SEARCHING)
    def kernel_density(
        self,
        X: ArrayLike,
        h: float,
        kernel: str = "gaussian",
        atol: float = 0,
        rtol: float = 1e-8,
        breadth_first: bool = True,
        return_log: bool = False,
    ) -> Floats:
        """Sums a kernel about each row, at each query.

        Args:
            h: The bandwidth of the kernel.
            kernel: "gaussian", "tophat", "epanechnikov", "exponential", "linear" or "cosine".
            atol: The absolute error allowed. Each result is within `atol + rtol * sum` of the sum.
            rtol: The relative error allowed.
            breadth_first: Has no effect.
            return_log: Returns the logarithms of the sums.

        Returns:
            The sums, with the shape of X less its last axis. Divide by `sum_weight` for a density.

        Examples:
            >>> from nearmost.neighbors import KDTree
            >>> KDTree([[0], [1], [5]]).kernel_density([[0.5], [5]], h=1, kernel="tophat")
            array([1. , 0.5])
        """
        if not isinstance(kernel, str) or kernel not in KERNELS:
            raise ValueError(
                f"kernel = {short_repr(kernel)} not recognized; use one of {', '.join(KERNELS)}"
            )
        queries, shape = self._queries(X)
        rows, _ = as_queries(queries, self._index._schema)
        with (
            self._search_options() as options,
            SearchContext(len(self._index), **options) as request,
        ):
            logs = self._index._core.log_density(
                rows,
                as_float(h, "h"),
                KERNELS.index(kernel),
                None if self.sample_weight is None else as_floats(self.sample_weight, "weights"),
                as_float(atol, "atol"),
                as_float(rtol, "rtol"),
                request,
            )
        return (logs if as_flag(return_log, "return_log") else np.exp(logs)).reshape(shape)

    @documented(TREE_SEARCHING)
    def two_point_correlation(self, X: ArrayLike, r: ArrayLike, dualtree: bool = False) -> Ints:
        """Counts the pairs of a query and a row that lie at or within each radius.

        Args:
            r: One radius, or a 1-D array of them.
            dualtree: Has no effect.

        Returns:
            An int64 array of shape (radii,).

        Examples:
            >>> from nearmost.neighbors import KDTree
            >>> KDTree([[0], [1], [5]]).two_point_correlation([[2]], r=[1, 2, 3])
            array([1, 2, 3])
        """
        queries, _ = self._queries(X)
        radii = np.atleast_1d(as_floats(r, "r"))
        if radii.ndim != 1:
            raise ValueError("r must be a 1-dimensional array")
        with self._search_options() as options:
            if self._has_nodes:
                return count_pairs(self._index, queries, radii, **options)
            found = self._index.query_radius(queries, radius=radii.max(initial=0), **options)
        return np.sort(found.distances).searchsorted(radii, "right")

    def get_arrays(self) -> tuple[Floats, Ints, NDArray[np.void], Floats]:
        """Gives the arrays that describe the tree, in scikit-learn's layout.

        Returns:
            A tuple of `data`, `idx_array`, `node_data` and `node_bounds`.

        Examples:
            >>> from nearmost.neighbors import KDTree
            >>> data, order, nodes, bounds = KDTree([[0], [1], [5]]).get_arrays()
            >>> bounds.ravel()
            array([0., 5.])
        """
        return self.data, *self._arrays

    @property
    def idx_array(self) -> Ints:
        """The rows in the order of the leaves."""
        return self._arrays[0]

    @property
    def node_data(self) -> NDArray[np.void]:
        """Each node's range of `idx_array`, whether it is a leaf, and its radius."""
        return self._arrays[1]

    @property
    def node_bounds(self) -> Floats:
        """Each node's lowest and highest corner, or its centre."""
        return self._arrays[2]

    def get_n_calls(self) -> int:
        """Reports the work of all searches since the tree was built, or since `reset_n_calls`.

        Returns:
            How many pairs of a query and a row were compared.

        Examples:
            >>> from nearmost.neighbors import KDTree
            >>> tree = KDTree([[0], [1], [5]])
            >>> distances, rows = tree.query([[4]], k=3)
            >>> tree.get_n_calls()
            3
        """
        return self._calls

    def reset_n_calls(self) -> None:
        """Sets the count of `get_n_calls` to 0.

        Examples:
            >>> from nearmost.neighbors import KDTree
            >>> tree = KDTree([[0], [1], [5]])
            >>> distances, rows = tree.query([[4]])
            >>> tree.reset_n_calls()
            >>> tree.get_n_calls()
            0
        """
        self._calls = 0

    def get_tree_stats(self) -> tuple[int, int, int]:
        """Reports the work of the last `query`.

        Returns:
            The numbers of nodes ruled out, of leaves scanned and of inner nodes opened.

        Examples:
            >>> from nearmost.neighbors import KDTree
            >>> tree = KDTree([[0], [1], [5]])
            >>> distances, rows = tree.query([[4]])
            >>> tree.get_tree_stats()
            (0, 1, 0)
        """
        return self._last_query.pruned, self._last_query.leaves, self._last_query.splits

    @cached_property
    def _arrays(self) -> tuple[Ints, NDArray[np.void], Floats]:
        size, columns = self._index.shape
        if not self._has_nodes:
            root = np.array([(0, size, True, np.inf)], _NODE)
            return np.arange(size), root, self.data.mean(axis=0).reshape(1, 1, columns)
        order, ranges, lows, highs, centres, radii = self._index._core.tree_arrays()
        nodes = np.zeros(len(radii), _NODE)
        nodes["idx_start"], nodes["idx_end"], nodes["radius"] = ranges[::2], ranges[1::2], radii
        nodes["is_leaf"][len(nodes) // 2 :] = True
        bounds = np.stack((lows, highs) if self._fit_method == "kd_tree" else (centres,))
        return order, nodes, bounds.reshape(-1, len(nodes), columns)

    @contextmanager
    def _search_options(self) -> Iterator[dict[str, Any]]:
        """Yields the options of one search, and afterwards adds its work to `get_n_calls`."""
        work = Stats()
        with sklearn_error_messages():
            yield {"threads": threads_for(), "stats": work}
        self._calls += work.distances

    def _queries(self, X: ArrayLike) -> tuple[NDArray[Any], tuple[int, ...]]:
        """The queries as a 2-D table, and their original shape without its last axis."""
        queries = _dense(X)
        if queries.ndim < 2:
            raise ValueError(f"Expected 2D array, got {queries.ndim}D array; reshape your data")
        if queries.shape[-1] != self._index.shape[1]:
            raise ValueError(
                "query data dimension must match training data dimension, "
                f"{self._index.shape[1]}, but is {queries.shape[-1]}"
            )
        return queries.reshape(-1, queries.shape[-1]), queries.shape[:-1]


@documented(TREE)
class KDTree(BinaryTree):
    """A tree that bounds each node by a box. It takes the Minkowski metrics.

    Examples:
        >>> from nearmost.neighbors import KDTree
        >>> KDTree([[0, 0], [3, 4]], metric="manhattan").query([[2, 2]])
        (array([[3.]]), array([[1]]))
    """

    valid_metrics = VALID_METRICS["kd_tree"]
    _fit_method = "kd_tree"


@documented(TREE)
class BallTree(BinaryTree):
    """A tree that bounds each node by a ball, and so takes any true metric.

    Args:
        metric: A name from `valid_metrics`, a `DistanceMetric`, or a callable `metric(a, b)` that
            obeys the triangle inequality.

    Examples:
        >>> from nearmost.neighbors import BallTree
        >>> BallTree([[1, 1, 0, 0], [0, 0, 1, 1]], metric="hamming").query([[0, 1, 1, 1]])
        (array([[0.25]]), array([[1]]))
    """

    valid_metrics = VALID_METRICS["ball_tree"]
    _fit_method = "ball_tree"


def _dense(X: ArrayLike) -> NDArray[Any]:
    if is_sparse(X):
        raise TypeError("Sparse data was passed, but dense data is required; use X.toarray()")
    points: NDArray[Any] = with_integers_rounded(X)
    return points
