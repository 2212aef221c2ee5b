"""Sharded searches on worker processes that talk over loopback."""

import os
import signal
import time
from contextlib import contextmanager

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, wait

import nearmost
import nearmost.dask
from oracle import assert_same

WORKERS = 2
KILL = getattr(signal, "SIGKILL", signal.SIGTERM)  # on Windows, any signal kills
MEMORY_LIMIT = 300 * 2**20


@contextmanager
def started(workers, directory):
    with (
        # The interpreter itself fills a third of so small a limit, so spilling has to start early.
        dask.config.set({"distributed.worker.memory.target": 0.25}),
        # By default the shuffle's buffers alone may exceed the limit.
        dask.config.set({f"distributed.p2p.{kind}.buffer": "8MiB" for kind in ("comm", "storage")}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=MEMORY_LIMIT,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=directory,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with started(WORKERS, tmp_path_factory.mktemp("spill")) as client:
        yield client


def test_data_larger_than_the_workers_memory(client, tmp_path):
    rows, columns, chunk = 2**18 * 11, 32, 2**15
    stored = np.lib.format.open_memmap(tmp_path / "data.npy", "w+", float, (rows, columns))
    np.random.default_rng(0).random(out=stored)
    assert stored.nbytes > WORKERS * MEMORY_LIMIT

    def read(block_id):
        return np.array(np.load(tmp_path / "data.npy", "r")[block_id[0] * chunk :][:chunk])

    data = da.map_blocks(read, chunks=((chunk,) * (rows // chunk), columns), meta=np.empty((0, 0)))
    # No search can start until every chunk has been read, so the shards have to spill.
    queries = data[::chunk].rechunk(-1)
    processes = client.run(os.getpid)
    lazy = dask.persist(*nearmost.dask.knn(data, queries, 5))
    wait(lazy, timeout=300)
    assert client.run(os.getpid) == processes, "a worker ran out of memory"
    assert_same(dask.compute(*lazy), nearmost.knn(stored, stored[::chunk], 5))
    (tmp_path / "data.npy").unlink()


def test_spatial_shards_larger_than_a_workers_memory(tmp_path):
    """One worker, which halves the data that the test has to shuffle and spill."""
    chunks, size, columns = 38, 2**17, 8

    def read(block_id):
        return np.random.default_rng(block_id[0]).random((size, columns))

    data = da.map_blocks(read, chunks=((size,) * chunks, columns), meta=np.empty((0, 0)))
    assert data.nbytes > MEMORY_LIMIT
    with started(1, tmp_path) as client:
        processes = client.run(os.getpid)
        index = nearmost.dask.ShardedIndex(data, algorithm="brute")
        assert index.plan == "spatial"
        distances, indices = dask.compute(*index.query(read([7])[:20], 1))
        assert client.run(os.getpid) == processes, "the worker ran out of memory"
    assert_same((distances[:, 0], indices[:, 0]), (np.zeros(20), 7 * size + np.arange(20)))


def test_a_worker_is_killed_midway(client, tmp_path):
    rows = np.random.default_rng(1).integers(0, 30, (6000, 8)).astype(float)

    def hold_back_the_last(block, block_id):
        while block_id[0] == 5 and not (tmp_path / "go").exists():
            time.sleep(0.05)
        return block

    def holders_of_shards():
        held = client.who_has().items()
        return [workers[0] for key, workers in held if workers and "build" in key[0]]

    data = da.from_array(rows, (1000, -1)).map_blocks(hold_back_the_last, meta=rows[:0])
    lazy = dask.persist(*nearmost.dask.knn(data, k=8))
    while not (holders := holders_of_shards()):
        assert all(future.status == "pending" for future in client.futures_of(lazy))
        time.sleep(0.05)
    os.kill(client.run(os.getpid)[holders[0]], KILL)
    (tmp_path / "go").touch()
    wait(lazy, timeout=300)
    assert holders[0] not in client.nthreads()
    assert_same(dask.compute(*lazy), nearmost.knn(rows, k=8))


def test_a_persisted_spatial_index_outlives_a_worker(client):
    client.wait_for_workers(WORKERS)
    rows = np.random.default_rng(2).integers(0, 30, (12_000, 3)).astype(float)
    index = nearmost.dask.ShardedIndex(da.from_array(rows, (1000, -1))).persist()
    assert index.plan == "spatial"
    wait(index.shards, timeout=300)
    holder = next(iter(client.who_has(client.futures_of(index.shards)).values()))[0]
    process = client.run(os.getpid)[holder]
    lazy = dask.persist(*index.query(k=8))
    os.kill(process, KILL)
    wait(lazy, timeout=300)
    assert holder not in client.nthreads()
    assert_same(dask.compute(*lazy), nearmost.knn(rows, k=8))
