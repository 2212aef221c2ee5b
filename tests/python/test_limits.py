"""Sizes beyond 32 bits, results that cannot fit, and leaks."""

import copy
import ctypes
import gc
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import nearmost
from children import in_child, linux_only, under_a_cap
from oracle import assert_same

POINTS = np.random.default_rng(0).random((200_000, 3))


@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree", "brute"])
def test_a_result_that_cannot_fit_gives_its_size_and_the_way_out(algorithm):
    index = nearmost.Index(POINTS[:20_000], algorithm=algorithm)
    expected = index.query(POINTS[:9], 3)

    def overreach():
        with pytest.raises(MemoryError, match=r"about 4000000000 .* 59.6 GiB.*smaller radius"):
            index.query_radius(POINTS, radius=9, threads=2)
        with pytest.raises(MemoryError, match=r"neighbours needs .* GiB.*smaller radius"):
            index.query_pairs(radius=9, threads=2)
        with pytest.raises(MemoryError, match=r"needs 32.0 GiB.*smaller k"):
            index.query(POINTS[: 2**17], 2**14)
        assert_same(index.query(POINTS[:9], 3, threads=2), expected)

    under_a_cap(200, overreach)


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_a_result_that_fits_only_once_is_returned(algorithm):
    index = nearmost.Index(POINTS[:1000], algorithm=algorithm)

    def fill():
        found = index.query_radius(POINTS[:12_000], radius=9, threads=2)  # 183 MiB
        assert found.offsets[-1] == 12_000_000
        assert_same(
            (found.distances[-1000:], found.indices[-1000:]), index.query(POINTS[11_999], 1000)
        )

    under_a_cap(300, fill)


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_many_threads_do_not_count_against_a_result_that_fits(algorithm):
    index = nearmost.Index(np.tile(POINTS, (15, 1)), algorithm=algorithm)

    def fill():
        assert index.query_radius(POINTS[0], radius=9, threads=64).offsets[-1] == len(index)

    under_a_cap(1800, fill)


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("share", [1, 0.5])
@linux_only
def test_a_huge_k_takes_at_most_four_times_its_result(algorithm, share, rng):
    data = rng.random((1_500_000, 3))
    index, k = nearmost.Index(data, algorithm=algorithm), int(share * len(data))
    expected = np.argsort(((data - 0.5) ** 2).sum(axis=1), kind="stable")[:k]

    def kibibytes(label):
        return int(Path("/proc/self/status").read_text().split(label)[1].split()[0])

    def search():
        before = kibibytes("VmRSS:")
        found = index.query([0.5, 0.5, 0.5], k)
        assert 1024 * (kibibytes("VmHWM:") - before) < 4 * 16 * k
        assert (found.indices == expected).mean() > 0.9999  # NumPy ranks the squares

    assert in_child(search) == 0


def test_an_index_that_cannot_fit_gives_the_way_out(tmp_path):
    data = np.broadcast_to(1.0, (4_000_000, 4))
    nearmost.Index(data[:2_500_000], algorithm="brute").save(tmp_path / "saved")

    def overreach():
        with pytest.raises(MemoryError, match=r"building the tree needs .* MiB.*brute"):
            nearmost.Index(data, algorithm="kd_tree")
        with pytest.raises(MemoryError, match=r"needs 122.0 MiB.*copy"):
            nearmost.Index(data, algorithm="brute")
        with pytest.raises(MemoryError, match=r"the saved index needs .* MiB.*mmap"):
            nearmost.load(tmp_path / "saved")

    under_a_cap(50, overreach)


def test_a_result_larger_than_the_machine_is_refused():
    queries = np.broadcast_to(0.5, (10**7, 3))
    with pytest.raises(MemoryError, match=r"needs 29802.3 GiB of memory, but .*iB is available"):
        nearmost.Index(POINTS).query(queries, len(POINTS))


def test_too_many_rows_or_columns_are_refused():
    with pytest.raises(ValueError, match="at most 4294901760"):
        nearmost.Index(np.broadcast_to(1.0, (2**32, 1)))
    with pytest.raises(ValueError, match="the most is 16777216"):
        nearmost.Index(np.broadcast_to(1.0, (1, 2**24 + 1)))


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_rows_more_than_4_gib_apart(algorithm, tmp_path):
    hollow = np.memmap(tmp_path / "hollow", np.uint8, "w+", shape=(200, 2**25))
    data = hollow[:, :3]
    data[:] = POINTS[:200] * 256
    found = nearmost.knn(data, data, 3, algorithm=algorithm)
    assert_same(found, nearmost.knn(np.array(data), np.array(data), 3))


def test_counts_add_up_beyond_32_bits():
    assert nearmost.Index(POINTS).count_radius(radius=9).sum() == 200_000 * 199_999


class MallocInfo(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_size_t * 10),)


def bytes_from_malloc():
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = MallocInfo
    counts = mallinfo2().counts
    return counts[4] + counts[7]  # in maps of their own, and in the heaps


@linux_only
def test_100000_calls_leak_nothing(tmp_path):
    data, queries, mask = POINTS[:30].copy(), POINTS[:2].copy(), np.arange(30) < 9
    tree, scan = (nearmost.Index(data, algorithm=name) for name in ("kd_tree", "brute"))
    thin = nearmost.Index(sparse.csr_array(data))
    table = nearmost.Index(data[:2], metric=lambda a, b: a[0])
    tree.save(tmp_path / "saved")
    calls = [
        lambda: tree.query(queries, 3),
        lambda: tree.query(queries, 99),
        lambda: scan.query(queries, 3, allowed=mask, stats=nearmost.Stats(), progress=max),
        lambda: tree.query_radius(queries, radius=0.5),
        lambda: scan.query_pairs(radius=0.2),
        lambda: thin.count_radius(queries, radius=0.5),
        lambda: table.query(),
        lambda: nearmost.knn(data, queries, metric="cosine"),
        lambda: copy.deepcopy(tree),
        lambda: nearmost.load(tmp_path / "saved", mmap=True),
    ]

    def held_after(rounds):
        for call in calls:
            for _ in range(rounds):
                with suppress(ValueError):
                    call()
        gc.collect()
        references = sum(map(sys.getrefcount, (data, queries, mask, max)))
        return np.array([bytes_from_malloc() / 16, sys.getallocatedblocks(), references])

    before = held_after(200)
    # One smallest block, or one reference, lost by one kind of call would add 10,000.
    assert all(held_after(10_000) - before < 3000)
