"""Narrow types, packed bits and columns of vectors, in a sharded search."""

import dask
import dask.array as da
import dask.dataframe as dd
import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import nearmost.dask
from nearmost import PackedBits
from oracle import Oracle, assert_same


def computed(*arguments, **options):
    return dask.compute(*nearmost.dask.knn(*arguments, **options), scheduler="sync")


def shard_bytes(data, **options):
    shards = nearmost.dask.ShardedIndex(data, **options).shards.to_delayed()
    return sum(shard.index.nbytes for shard in dask.compute(*shards, scheduler="sync"))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.int8])
@pytest.mark.parametrize("columns", [2, 64])
def test_narrow_types(rng, dtype, columns):
    rows = rng.normal(0, 20, (900, columns)).astype(dtype)
    expected = Oracle(rows, rows[:200]).query(3)
    for data in rows, da.from_array(rows, (300, -1)):
        assert_same(computed(data, data[:200], 3), expected)
        assert columns == 2 or shard_bytes(data) < 4 * rows.size


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
def test_packed_bits(rng, metric):
    bits = rng.random((300, 203)) < 0.5
    packed, expected = np.packbits(bits, axis=1), Oracle(bits, bits[:9], metric=metric).query(3)
    for held in packed, da.from_array(packed, (100, 10)):
        data = PackedBits(held, 203)
        assert_same(computed(data, data[:9], 3, metric=metric), expected)
        assert_same(computed(data, data[0], 3, metric=metric), [each[0] for each in expected])
        assert shard_bytes(data, metric=metric) < 2 * packed.size


def test_columns_of_vectors(rng, tmp_path):
    rows = rng.random((90, 20), np.float32)
    frame, expected = pd.DataFrame({"v": list(rows)}), Oracle(rows, rows).query(3)
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=40)
    lazy = dd.read_parquet(tmp_path / "rows.parquet", split_row_groups=True)
    for column in frame, pa.array(list(rows)), lazy, lazy["v"]:
        assert_same(computed(column, column, 3), expected)
    assert shard_bytes(lazy) == shard_bytes(da.from_array(rows, (40, -1)))


@pytest.mark.parametrize(("cell", "message"), [(None, "row 45 .* is null"), ([1], "row 45 has 1")])
def test_a_bad_vector_is_named_by_its_place_in_the_whole(cell, message, tmp_path):
    cells = [[1, 2]] * 45 + [cell] * 5
    pd.DataFrame({"v": cells}).to_parquet(tmp_path / "rows.parquet", row_group_size=15)
    with pytest.raises(ValueError, match=message):
        computed(dd.read_parquet(tmp_path / "rows.parquet", split_row_groups=True))


@pytest.mark.parametrize("option", [{"groups": [0, 1]}, {"nan_policy": "omit"}])
def test_options_that_shards_lack_are_refused(option):
    with pytest.raises(TypeError, match="no option"):
        nearmost.dask.knn(np.eye(2), **option)


def test_vectors_that_dask_made_text_are_explained():
    frame = pd.DataFrame({"v": list(np.eye(4))})
    with pytest.raises(TypeError, match="convert-string"):
        computed(dd.from_pandas(frame, 2))
    with dask.config.set({"dataframe.convert-string": False}):
        assert_same(computed(dd.from_pandas(frame, 2)), Oracle(np.eye(4)).query(1))
