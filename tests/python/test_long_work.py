"""Ctrl-C and progress. `python -m bench.interrupts` measures how soon Ctrl-C is heard."""

import threading

import numpy as np
import pytest
from scipy import sparse

import nearmost
from children import in_child, interrupted, posix_only
from oracle import assert_same

RANDOM = np.random.default_rng(0)
WIDE = RANDOM.random((100_000, 64), np.float32)
KINDS = {
    "kd_tree": (WIDE, {"algorithm": "kd_tree"}),
    "ball_tree": (WIDE[:30_000], {"algorithm": "ball_tree", "metric": "canberra"}),
    "scan": (WIDE, {"algorithm": "brute"}),
    "direct": (WIDE, {"metric": "braycurtis"}),
    "bits": (WIDE > 0.5, {"metric": "jaccard", "algorithm": "brute"}),
    "sparse": (sparse.csr_array(WIDE * (WIDE > 0.8)), {"metric": "cosine"}),
    "callable": (WIDE[:2000], {"metric": lambda a, b: abs(a - b).sum()}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_ctrl_c_stops_a_search_and_leaves_the_index_usable(kind):
    data, options = KINDS[kind]
    index = nearmost.Index(data, **options)
    expected = index.query(data[:2], 3)
    radius = expected.distances[0, 2]
    for search in (
        lambda: index.query(k=3, threads=1),
        lambda: index.query(data, 3, traversal="dual_tree", threads=2),
        lambda: index.query_radius(radius=radius, threads=2),
        lambda: index.query_pairs(radius=radius, threads=2),
    ):
        with interrupted():
            search()
    assert_same(index.query(data[:2], 3), expected)


def slow_single_query():
    data = np.random.default_rng(0).random((30_000, 512), np.float32)
    index = nearmost.Index(data, metric="minkowski", p=1.5, algorithm="kd_tree")
    with interrupted():
        index.query(data[0], len(data))


def test_ctrl_c_stops_a_single_query():
    slow_single_query()


@posix_only
def test_ctrl_c_is_heard_in_the_child_of_any_thread():
    nearmost.knn(WIDE[:9], WIDE[:1])
    codes = []
    parent = threading.Thread(target=lambda: codes.append(in_child(slow_single_query)))
    parent.start()
    parent.join()
    assert codes == [0]


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((10_000_000, 2), {"algorithm": "kd_tree"}),
        ((500_000, 64), {"algorithm": "ball_tree", "metric": "canberra"}),
        ((2_000_000, 64), {"algorithm": "brute", "metric": "correlation"}),
        ((9, 1500), {"metric": "mahalanobis", "metric_params": {"V": np.eye(1500)}}),
    ],
)
def test_ctrl_c_stops_a_build(shape, options):
    values = np.random.default_rng(0).random(sum(shape), np.float32)
    data = np.lib.stride_tricks.sliding_window_view(values, shape[1])[: shape[0]]
    with interrupted():
        nearmost.Index(data, threads=1, **options)


@pytest.mark.parametrize("kind", ["kd_tree", "scan"])
def test_progress_rises_on_the_calling_thread_and_can_cancel(kind):
    data, options = KINDS[kind]
    index = nearmost.Index(data, **options)
    reports = []

    def report(done, total):
        reports.append((done, total, threading.current_thread()))
        if done > 0:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        index.query(k=3, progress=report, threads=2)
    assert 0 < reports[-1][0] < len(data)
    assert {report[1:] for report in reports} == {(len(data), threading.current_thread())}

    counts = []
    index.query(data[:60], 3, progress=lambda done, _: counts.append(done), threads=2)
    assert counts == sorted(counts)
    assert counts[-1] == 60
