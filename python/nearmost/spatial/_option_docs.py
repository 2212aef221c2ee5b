"""The documentation of the parameters that several methods take, for `documented`."""

BUILDING = """
Args:
    data: An array of shape (n, m), with one point in each row. It may have no rows.
    leafsize: Has no effect, since the index chooses its own layout.
    compact_nodes: Has no effect.
    copy_data: Copies `data`. Otherwise, `data` must not change afterwards.
    balanced_tree: Has no effect.
    boxsize: The period of all columns, or of each, with 0 for a column that does not repeat.

Raises:
    ValueError: If the data is not 2-D, is not finite, or lies outside `boxsize`.
"""

SEARCHING = """
Args:
    x: The query points, of shape (..., m).
    other: Another tree with m columns, which may be this one or one of SciPy's.
    r: The greatest distance to include.
    p: The power of the Minkowski distance, from 1 to infinity.
    eps: Has no effect, since the answer is always exact.
    workers: How many threads to use. -1 uses every CPU that the process may.

Raises:
    ValueError: If an argument has the wrong shape or an invalid value, such as a NaN or a `p`
        below 1.
"""
