"""The documentation of the parameters that several classes or methods take, for `documented`."""

_PARAMETERS = """
Args:
    n_neighbors: How many neighbours each query gets.
    radius: The greatest distance at which a row is a neighbour.
    weights: "uniform", "distance" for the inverse of the distance, or a callable that turns an
        array of distances into weights of the same shape.
    mode: "distance" stores the distance of each edge, and "connectivity" stores a 1.
    algorithm: "auto", "brute", "kd_tree" or "ball_tree". With a built-in metric, it changes the
        time and never the answer.
    leaf_size: The fewest rows in a leaf of a tree. It is ignored with `algorithm="auto"`.
    metric: A name from `VALID_METRICS`, a callable `metric(a, b)` or a `DistanceMetric`. With
        "precomputed", X holds distances to the fitted rows.
    p: The power of the "minkowski" metric.
    metric_params: The metric's other parameters, such as `w`, `V` or `VI`.
    n_jobs: How many threads to use. None uses every CPU that the process may, or in a joblib
        worker its share of them.
"""

ESTIMATOR = f"""{_PARAMETERS}
Raises:
    ValueError: From `fit`, if a parameter is invalid or does not suit the metric.
"""

GRAPH_FUNCTION = f"""{_PARAMETERS}\
    X: A table of shape (rows, columns), dense or sparse, or a fitted `NearestNeighbors`.
    include_self: Makes each row a neighbour of itself. "auto" does so for "connectivity".

Returns:
    A sparse CSR matrix of shape (rows, rows).

Raises:
    ValueError: If a parameter is invalid or differs from the fitted estimator's, or if X holds a
        NaN or an infinity.
"""

FITTING = """
Args:
    X: A table of shape (rows, columns), dense or sparse, or a tree or a fitted estimator from this
        module. With `metric="precomputed"`, it holds the distances, of shape (rows, rows).
    y: Ignored.

Raises:
    ValueError: If a parameter is invalid, or if X is empty or holds a NaN or an infinity.
"""

SEARCHING = """
Args:
    X: The queries, of shape (queries, columns), or (queries, fitted rows) with
        `metric="precomputed"`. None searches each fitted row among the others.
    n_neighbors: How many neighbours to find. None takes the estimator's own number.
    radius: The greatest distance to include. None takes the estimator's own radius.
    return_distance: False returns only the rows.
    sort_results: Orders each query's neighbours by distance instead of by row.
    mode: "distance" stores the distance of each edge, and "connectivity" stores a 1.

Raises:
    NotFittedError: If `fit` has not been called.
    ValueError: If X has other columns than in `fit` or holds a NaN or an infinity, or if more
        neighbours are asked for than there are rows.
"""

TREE = """
Args:
    data: A dense array of shape (rows, columns). It is copied.
    leaf_size: A leaf holds from this many rows to twice as many. It changes only the time.
    metric: A name from the class's `valid_metrics`, or a `DistanceMetric`.
    sample_weight: The weight of each row in `kernel_density`, of shape (rows,).
    **kwargs: The parameters of the metric, such as `p`.

Raises:
    ValueError: If the metric does not suit the tree, or the data is empty or not finite.
    TypeError: If the data is sparse.
"""

TREE_SEARCHING = """
Args:
    X: The queries, of shape (..., columns), with at least two axes.

Raises:
    ValueError: If X has the wrong number of columns or is not finite, or if another argument has
        an invalid value.
"""
