"""Searches that skip products: by k-means cells, and by the symmetry of a self-search."""

import pickle

import numpy as np
import pytest

import nearmost
from nearmost._build import build
from oracle import Oracle, assert_same
from saved_format import pack, poisoned, unpack

METRICS = ["euclidean", "sqeuclidean", "cosine", "correlation", "seuclidean"]


def clusters(rng, rows, columns=24, count=60):
    centres = np.random.default_rng(1).normal(size=(count, columns))
    return centres[rng.integers(count, size=rows)] * 4 + rng.normal(size=(rows, columns))


def forced(data, plan, **options):
    return nearmost.Index._from_core(*build(data, algorithm="brute", first_filter=plan, **options))


def assert_rows_same(found, data, rows, k, **metric):
    """Some rows of a large self-search equal the plain loop's."""
    for row in rows:
        others = np.arange(len(data)) != row
        expected = Oracle(data, data[[row]], **metric).query(k, allowed=others)
        assert_same([part[[row]] for part in found], expected)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("plan", ["cells", "symmetric"])
@pytest.mark.parametrize("metric", METRICS)
def test_a_self_search_gives_the_plain_answer(rng, metric, plan, threads):
    data = clusters(rng, 900)
    data[::9] = data[1::9]
    data[5] = 0
    options = {"metric": metric}
    if metric == "seuclidean":
        options["metric_params"] = {"V": np.arange(1.0, 25)}
    index, oracle, stats = forced(data, plan, **options), Oracle(data, **options), nearmost.Stats()
    nearest = index.query(k=6, threads=threads, stats=stats)
    assert_same(nearest, oracle.query(6))
    assert plan in stats.plans
    assert stats.distances < 0.7 * 900**2
    radii = np.nan_to_num(nearest.distances[:, 3])
    assert_same(index.query_radius(radius=radii, threads=threads), oracle.query_radius(radii))
    limit = np.median(radii)
    assert_same([index.count_radius(radius=limit)], [oracle.count_radius(limit)])
    assert_same(index.query_pairs(radius=limit), oracle.query_pairs(limit))
    assert_same(index.query(k=6, max_distance=limit), oracle.query(6, max_distance=limit))


@pytest.mark.parametrize("metric", ["euclidean", "inner_product"])
@pytest.mark.parametrize("count", [1, 3, 500])
def test_cells_answer_any_queries(rng, metric, count):
    data, queries = clusters(rng, 4000), clusters(rng, count)
    queries[1::3] *= 30
    allowed = rng.random(4000) < 0.9
    index, stats = forced(data, "cells", metric=metric), nearmost.Stats()
    found = index.query(queries, 70, allowed=allowed, threads=3, stats=stats)
    assert_same(found, Oracle(data, queries, metric=metric).query(70, allowed=allowed))
    assert "cells" in stats.plans


def test_rows_whose_lists_overflow_are_searched_again(rng):
    data = rng.normal(size=(1500, 20))
    data[100:300] = data[100] + rng.normal(size=(200, 20)) * 1e-9
    stats = nearmost.Stats()
    assert_same(forced(data, "symmetric").query(k=3, stats=stats), Oracle(data).query(3))
    assert "symmetric" in stats.plans
    assert stats.distances > 1500 * 1499 / 2


def test_auto_uses_cells_on_clusters_and_symmetry_on_noise(rng):
    for data, plan, share in [
        (clusters(rng, 30_000, 40, 300), "cells", 0.1),
        (rng.normal(size=(30_000, 100)), "symmetric", 0.55),
    ]:
        stats, reports = nearmost.Stats(), []
        found = nearmost.knn(data, k=5, stats=stats, progress=lambda n, _, r=reports: r.append(n))
        assert_rows_same(found, data, range(0, 30_000, 5_999), 5)
        assert stats.plans & {"cells", "symmetric"} == {plan}
        assert stats.distances < share * 30_000**2
        assert reports == sorted(reports)
        assert reports[-1] == 30_000


def test_threads_share_one_query_among_cells(rng):
    data = clusters(rng, 200_000, 32, 4)
    index, stats = forced(data, "cells"), nearmost.Stats()
    found = index.query(data[:1] + 0.1, 9, threads=3, stats=stats)
    assert_same(found, Oracle(data, data[:1] + 0.1).query(9))
    assert "cells" in stats.plans
    assert stats.distances < 100_000


def test_cells_add_at_most_a_quarter_to_an_index(rng):
    data = clusters(rng, 30_000, 16, 300).astype(np.float32)
    assert forced(data, "int8").nbytes < forced(data, "cells").nbytes
    assert forced(data, "cells").nbytes <= 1.25 * forced(data, "int16").nbytes


@pytest.mark.parametrize("plan", ["cells", "int8", "projected_int16"])
def test_a_saved_index_keeps_its_codes(rng, tmp_path, plan):
    data = clusters(rng, 2000, 12) @ rng.normal(size=(12, 64))
    index, stats = forced(data, plan), nearmost.Stats()
    expected = index.query(data[:20], 4, stats=stats)
    index.save(tmp_path / "index")
    loaded = [nearmost.load(tmp_path / "index", mmap) for mmap in (False, True)]
    for other in [*loaded, pickle.loads(pickle.dumps(loaded[1]))]:
        assert other.nbytes == index.nbytes
        again = nearmost.Stats()
        assert_same(other.query(data[:20], 4, stats=again), expected)
        assert again == stats
        assert plan in again.plans


def test_codes_of_another_simd_level_are_made_again(rng, tmp_path):
    data, path = clusters(rng, 500), tmp_path / "index"
    forced(data, "cells").save(path)
    sections = unpack(path.read_bytes())
    sections["codes"][32] ^= 1
    sections["codes.panels"] = b"other"
    path.write_bytes(pack(sections))
    assert_same(nearmost.load(path).query(k=3), Oracle(data).query(3))


@pytest.mark.parametrize("plan", ["cells", "projected_int8"])
def test_damaged_codes_are_refused_or_harmless(rng, tmp_path, plan):
    data, path = clusters(rng, 300, 12) @ rng.normal(size=(12, 64)), tmp_path / "index"
    forced(data, plan).save(path)
    whole, searched = path.read_bytes(), 0
    for _ in range(150):
        path.write_bytes(poisoned(whole, rng))
        try:
            found = nearmost.load(path).query(k=3)
        except ValueError:
            continue
        searched += 1
        assert ((found.indices >= 0) & (found.indices <= 300)).all()
    assert searched > 30
