"""The documentation of the options that several functions take, for `documented`."""

BUILDING = """
Args:
    data: A table of shape (rows, columns), with one point in each row. It may be an array, a list,
        a pandas, polars or Arrow table, a SciPy sparse matrix or `PackedBits`.
    metric: A name, such as "euclidean", "manhattan", "cosine", "inner_product", "hamming" or
        "great_circle", or a callable `metric(query, row, **metric_params)`. With "precomputed",
        the data and the queries hold distances to the indexed rows.
    algorithm: "auto", "brute", "kd_tree" or "ball_tree". It changes the time, never the answer.
    p: The power of the "minkowski" metric.
    metric_params: The metric's other parameters, such as `w`, `V` or `VI`.
    leaf_size: The fewest rows in a leaf of a tree. It changes the time, never the answer.
    box_size: The period of all columns, or of each, with 0 for a column that does not repeat. Only
        the nearest image of a row counts. For a skewed cell or every image, see `neighbor_list`.
    groups: A label for each row, for searches with `match`. Labels are integers, strings or a
        categorical.
    nan_policy: "raise" refuses a NaN or a masked value. With "omit", such a row keeps its number
        but is never returned, and such a query finds nothing.
    copy: False lets the index borrow `data`, which must then not change.
    threads: How many threads to use. None uses every CPU that the process may.

Raises:
    ValueError: If the data is empty, is not 2-D, or holds an infinity, a refused NaN or an integer
        that float64 cannot hold exactly, or if an option has an invalid value.
    TypeError: If the data is not real numbers, or an option has the wrong type.
"""

SEARCHING = """
Args:
    queries: A table of shape (queries, columns), or one point of shape (columns,). None searches
        each indexed row among the others. A data frame with the data's column names is read by
        name.
    k: How many neighbours to find for each query.
    max_distance: Leaves out rows that are farther than this. It is one number, or one for each
        query.
    radius: The greatest distance to include. It is one number, or one for each query.
    traversal: "depth_first", "best_first" or "dual_tree". It changes the time, never the answer.
    allowed: A boolean for each indexed row. Only true rows are returned. The mask is read in
        place, so it must not change during the search.
    query_groups: The group of each query, or one group for all, if the rows have `groups`.
    match: "same" returns only rows of the query's group, and "other" only the rest. None means
        "same" if there are `query_groups`, and otherwise ignores the groups.
    threads: How many threads to use. None uses every CPU that the process may.
    progress: True for a tqdm bar, or a callable `progress(done, total)`. An exception from the
        callable cancels the search.
    stats: A `Stats`, to which the search adds its work.

Raises:
    ValueError: If an argument of the search has the wrong shape or an invalid value, such as a NaN.
    MemoryError: If the result cannot fit in memory.
"""

GRAPH = """
Args:
    include_self: Required after a search without queries. True starts each row with itself at
        distance 0, as scikit-learn's `metric="precomputed"` expects, and False does not.

Returns:
    A `scipy.sparse.csr_array` of shape (queries, indexed rows). Each row has its nearest neighbour
    first, distances of 0 are stored, and empty slots are left out.

Raises:
    TypeError: If `include_self` is missing after a search without queries.
    ValueError: If `include_self` is true after a search with queries, or if the result came from a
        `DynamicIndex`, whose ids cannot number the columns.
"""
