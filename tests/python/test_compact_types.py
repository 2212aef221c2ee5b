"""float16, bfloat16, int8 and packed bits stay as small as they came."""

import pickle
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import nearmost
from children import in_child, linux_only
from nearmost import DynamicIndex, Index, PackedBits
from oracle import Oracle, assert_same
from oracle_metrics import BOOLEAN

DTYPES = [np.float16, ml_dtypes.bfloat16, np.int8]


def draw(rng, shape, dtype):
    return np.clip(rng.normal(0, 40, shape), -128, 127).astype(dtype)


def copies(index, folder):
    path = folder / str(len(list(folder.iterdir())))  # Windows cannot replace a mapped file
    index.save(path)
    loaded = [nearmost.load(path, mmap) for mmap in (False, True)]
    return index, pickle.loads(pickle.dumps(index)), *loaded


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner_product", "manhattan"])
@pytest.mark.parametrize(("columns", "algorithm"), [(3, "kd_tree"), (45, "brute")])
def test_answers_are_those_of_the_stored_values(rng, dtype, metric, columns, algorithm, tmp_path):
    rows, options = draw(rng, (3000, columns), dtype), {"metric": metric, "algorithm": algorithm}
    for queries in draw(rng, (40, columns), dtype), rng.normal(0, 40, (1, columns)):
        expected = Oracle(rows, queries, metric=metric).query(5)
        for index in copies(Index(rows, **options), tmp_path):
            assert_same(index.query(queries, 5), expected)
        for layout in np.asfortranarray(rows), np.repeat(rows, 2, axis=1)[:, ::2]:
            assert_same(nearmost.knn(layout, queries, 5, **options), expected)
        changing = DynamicIndex(rows[:2900], **options)
        changing.add(rows[2900:])
        for index in copies(changing, tmp_path):
            assert_same(index.query(queries, 5), expected)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("columns", [1, 32])
def test_every_value_widens_exactly(dtype, columns):
    values = np.arange(2**16, dtype=np.uint16).view(dtype)
    with np.errstate(invalid="ignore"):
        is_finite = np.isfinite(values)
    rows = values[is_finite].reshape(-1, columns)
    index = DynamicIndex(rows, algorithm="brute")
    np.testing.assert_array_equal(index.rows(index.ids), rows.astype(float))
    for bad in values[~is_finite][[0, 1, -1]]:
        with pytest.raises(ValueError, match=r"(NaN|infinity) .* row 1"):
            Index(np.r_[rows[:1], np.full((1, columns), bad, dtype)])


@pytest.mark.parametrize(("dtype", "limit"), list(zip(DTYPES, [3.2, 3.2, 2.2], strict=True)))
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", [Index, DynamicIndex])
def test_bytes_for_each_value(rng, dtype, limit, metric, kind):
    rows, stats = draw(rng, (20_000, 128), dtype), nearmost.Stats()
    index = kind(rows, metric=metric)
    index.query(rows[:50], 5, stats=stats)
    assert "int8" in stats.plans or "int16" in stats.plans
    assert index.nbytes <= limit * rows.size
    assert Index(rows, metric=metric, copy=False).nbytes <= (limit - rows.itemsize) * rows.size


def test_a_bfloat16_tensor(rng):
    torch = pytest.importorskip("torch")
    rows = torch.from_numpy(rng.normal(size=(500, 40))).to(torch.bfloat16).requires_grad_()
    expected = Oracle(rows.detach().double().numpy()).query(3)
    assert_same(nearmost.knn(rows, k=3), expected)
    assert Index(rows).nbytes < Index(rows.detach().float()).nbytes


@pytest.mark.parametrize("metric", [*BOOLEAN, "hamming"])
@pytest.mark.parametrize("columns", [1, 13, 64, 100, 520])
def test_packed_bits_give_the_answers_of_unpacked_ones(rng, metric, columns, tmp_path):
    bits = rng.random((1540, columns)) < 0.4
    packed = np.packbits(bits, axis=1)
    packed[:, -1] |= (1 << -columns % 8) - 1  # The padding is not read.
    rows, queries = PackedBits(packed[40:], columns), PackedBits(packed[:40], columns)
    oracle = Oracle(bits[40:], bits[:40], metric=metric)
    expected, changing = oracle.query(6), DynamicIndex(rows[:1400], metric=metric)
    changing.add(rows[1400:])
    for index in *copies(Index(rows, metric=metric), tmp_path), *copies(changing, tmp_path):
        assert_same(index.query(queries, 6), expected)
    index, radius = Index(rows, metric=metric), np.nanmin([np.median(expected[0]), 1])
    assert_same(index.query_radius(bits[:40], radius=radius), oracle.query_radius(radius))
    assert_same(index.query(queries[0], 6), [each[0] for each in expected])
    assert_same(nearmost.knn(bits[40:], queries, 6, metric=metric), expected)
    assert_same(
        nearmost.knn(queries, k=3, metric=metric), Oracle(bits[:40], metric=metric).query(3)
    )


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
def test_an_index_of_bits_holds_little_more_than_them(rng, metric):
    packed, stats = rng.integers(256, size=(50_000, 32), dtype=np.uint8), nearmost.Stats()
    index = Index(PackedBits(packed), metric=metric)
    index.query(PackedBits(packed[:9]), 3, stats=stats)
    assert stats.plans == {"bits"}
    assert index.nbytes <= 1.3 * packed.nbytes


def test_packed_bits_under_other_metrics_and_in_bad_forms(rng):
    bits = rng.random((200, 20)) < 0.5
    packed = np.packbits(bits, axis=1)
    assert_same(nearmost.knn(PackedBits(packed, 20), k=3), Oracle(bits).query(3))
    with pytest.raises(ValueError, match="17 to 24 bits"):
        PackedBits(packed, 16)
    with pytest.raises(TypeError, match="packbits"):
        PackedBits(bits)
    with pytest.raises(ValueError, match="24 columns"):
        Index(PackedBits(packed, 20), metric="hamming").query(PackedBits(packed))


@pytest.mark.parametrize(("dtype", "columns"), [(np.float16, 128), (np.float32, 3)])
@linux_only
def test_knn_streams_a_mapped_file_four_times_the_memory_allowed(rng, dtype, columns, tmp_path):
    count = 2**28 // columns // np.dtype(dtype).itemsize
    rows = np.lib.format.open_memmap(tmp_path / "rows.npy", "w+", dtype, (count, columns))
    block = rng.random((2**14 + 1, columns)).astype(dtype)
    for start in range(0, count, len(block)):
        rows[start : start + len(block)] = block[: count - start]
    planted = np.linspace(0, count - 1, 300).astype(int)
    rows[planted] = queries = (2 + rng.random((300, columns))).astype(dtype)
    del rows

    def search():
        import resource

        rows = np.load(tmp_path / "rows.npy", mmap_mode="r")
        nearmost.knn(block, block[:300], threads=2)  # starts the threads
        private = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, 2 * (private + 2**26,))
        distances, indices = Oracle(queries, queries).query(3)
        assert_same(nearmost.knn(rows, queries, 3, threads=2), (distances, planted[indices]))

    assert in_child(search) == 0
