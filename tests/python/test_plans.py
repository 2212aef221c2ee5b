"""Each of a scan's filters, forced to run on several threads, against the plain loop."""

import numpy as np
import pytest
import scipy.linalg  # noqa: F401 - with it loaded, the gemm filters call its BLAS at once
from scipy import sparse

import nearmost
from nearmost._build import build
from nearmost._search import PLANS
from oracle import Oracle, assert_same

RANDOM = np.random.default_rng(0)
LOW_RANK = RANDOM.normal(size=(3200, 12)) @ RANDOM.normal(size=(12, 96))
BITS = RANDOM.random((3200, 70)) < 0.3
SPARSE = sparse.csr_array(RANDOM.random((3200, 400)) < 0.01) * 1.0
INPUTS = {
    "bits": (BITS, "jaccard"),
    "postings": (SPARSE, "manhattan"),
    "lower_bounds": (LOW_RANK, "canberra"),
}


@pytest.mark.parametrize("plan", PLANS[2 : PLANS.index("cells")])
def test_a_forced_filter_runs_and_gives_the_plain_answer(plan):
    rows, metric = INPUTS.get(plan, (LOW_RANK, "euclidean"))
    data, queries = rows[:3000], rows[3000:]
    index = nearmost.Index._from_core(
        *build(data, metric=metric, algorithm="brute", first_filter=plan)
    )
    dense = [each.toarray() if sparse.issparse(each) else each for each in (data, queries)]
    oracle, stats = Oracle(*dense, metric=metric), nearmost.Stats()
    nearest = index.query(queries, 7, threads=3, stats=stats)
    assert_same(nearest, oracle.query(7))
    radius = np.median(nearest.distances)
    found = index.query_radius(queries, radius=radius, threads=3, stats=stats)
    assert_same(found, oracle.query_radius(radius))
    assert stats.plans == {plan}


@pytest.mark.parametrize("algorithm", PLANS[:2])
def test_stats_name_the_tree(algorithm):
    stats = nearmost.Stats()
    nearmost.knn(LOW_RANK[:, :3], k=2, algorithm=algorithm, stats=stats)
    assert stats.plans == {algorithm}


def test_queries_that_a_filter_serves_badly_move_to_a_finer_one():
    data = RANDOM.normal(size=(2, 64))[np.arange(20000) % 2] * 1e6 + RANDOM.normal(size=(20000, 64))
    index = nearmost.Index._from_core(*build(data, algorithm="brute", first_filter="int8"))
    stats = nearmost.Stats()
    assert_same(index.query(data[:50], 3, stats=stats), Oracle(data, data[:50]).query(3))
    assert stats.plans > {"int8"}
