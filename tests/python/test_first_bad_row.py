"""An error names the first bad row, whichever thread or sample meets one first."""

import numpy as np
import pytest
from scipy import sparse

import nearmost


def spoiled(rows, columns, bad=np.nan):
    table = np.random.default_rng(0).random((rows, columns))
    table[3, 0] = table[rows // 50 :, 0] = bad
    return table


@pytest.mark.parametrize("algorithm", ["auto", "kd_tree", "brute"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "seuclidean", "jaccard"])
@pytest.mark.parametrize("queries", [1, 2000])
def test_in_the_data(algorithm, metric, queries):
    data = spoiled(100_000, 12)
    with pytest.raises(ValueError, match="data at row 3, column 0"):
        nearmost.knn(data, np.ones((queries, 12)), metric=metric, algorithm=algorithm, threads=4)


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("traversal", ["depth_first", "dual_tree"])
def test_in_the_queries(algorithm, traversal, rng):
    index = nearmost.Index(rng.random((2000, 4)), algorithm=algorithm)
    with pytest.raises(ValueError, match="queries at row 3, column 0"):
        index.query(spoiled(100_000, 4, np.inf), traversal=traversal, threads=4)


def test_in_sparse_rows_tables_and_latitudes():
    with pytest.raises(ValueError, match="data at row 3, column 0"):
        nearmost.Index(sparse.csr_array(spoiled(100_000, 4)), threads=4)
    with pytest.raises(ValueError, match="data at row 3, column 0"):
        nearmost.Index(spoiled(2000, 2000), metric="precomputed", threads=4)
    with pytest.raises(ValueError, match="in row 3 of the data"):
        nearmost.Index(spoiled(300_000, 2, 91), metric="great_circle", threads=4)
