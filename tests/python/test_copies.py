"""Arrays that can be read in place are not copied, and `nbytes` counts only an index's own."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import nearmost
from nearmost import Index, spatial

DATA = np.random.default_rng(0).integers(1, 100, (20_000, 8)).astype(float)


def peak_bytes(work):
    """The most memory that Python and NumPy held at once. The core's own is not traced."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "table",
    [
        DATA,
        DATA.view(DATA.dtype.newbyteorder("<")),
        np.asfortranarray(DATA, np.float32)[::-1],
        DATA.astype(np.uint8),
        DATA > 50,
        pd.DataFrame(DATA),
    ],
    ids=["float64", "labelled", "float32", "uint8", "bool", "frame"],
)
def test_a_readable_table_is_not_copied(table):
    assert peak_bytes(lambda: nearmost.knn(table, DATA[0])) < DATA.size / 2
    index = Index(DATA[:5])
    assert peak_bytes(lambda: index.query_radius(table, radius=0)) < DATA.size / 2


def test_a_mask_is_not_copied():
    index, allowed = Index(DATA), np.arange(len(DATA)) % 2 == 0
    assert peak_bytes(lambda: index.query(DATA[0], allowed=allowed)) < allowed.size / 2


def test_a_high_rank_takes_no_memory_for_the_ranks_below_it():
    tree = spatial.KDTree(DATA[:2000, :2])
    all_ranks = 16 * len(tree.data) * 1000
    assert peak_bytes(lambda: tree.query(tree.data, k=[1000])) < all_ranks / 6


def nbytes(table, **options):
    """What an index counts for a table that it may borrow, beyond what it counts for a view."""
    options = {"algorithm": "brute", "copy": False, **options}
    return Index(table, **options).nbytes - Index(DATA, **options).nbytes


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "brute"},
        {"algorithm": "kd_tree", "metric": "cosine"},
        {"metric": lambda a, b: 0.0},
    ],
    ids=["scan", "tree", "callable"],
)
def test_nbytes_leaves_out_a_borrowed_map(options, tmp_path):
    np.save(tmp_path / "data.npy", DATA)
    mapped = np.load(tmp_path / "data.npy", mmap_mode="r")
    copying, borrowing = (Index(mapped, copy=copy, **options) for copy in (True, False))
    assert copying.nbytes - borrowing.nbytes == DATA.nbytes


def test_nbytes_counts_what_was_converted():
    frame = pd.DataFrame(DATA)
    assert nbytes(frame) == 0
    for table in DATA.astype(int), DATA.astype(object), DATA.tolist(), frame.astype({0: int}):
        assert nbytes(table) == DATA.nbytes


def test_nbytes_counts_the_converted_parts_of_a_sparse_matrix():
    matrix = sparse.csr_array(DATA)
    assert matrix.indices.dtype == np.int32
    assert Index(matrix).nbytes - Index(matrix, copy=False).nbytes == matrix.data.nbytes
    assert Index(matrix).nbytes == Index(matrix.tocsc(), copy=False).nbytes


def test_nbytes_counts_the_file_that_an_index_maps(tmp_path):
    Index(DATA, algorithm="brute").save(tmp_path / "saved")
    assert nearmost.load(tmp_path / "saved", mmap=True).nbytes >= DATA.nbytes
