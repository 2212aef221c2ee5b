"""The process in which one library is timed, so that no two share their thread pools."""

import copy
import gc
import signal
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from importlib import import_module, metadata
from itertools import cycle
from multiprocessing.connection import Connection
from typing import Any

from bench.answers import answer_to, checked_queries, mirror_answer
from bench.contenders import CONTENDERS, US, cpp, make_job, ours
from bench.contenders.job import Job
from bench.data.inputs import Inputs
from bench.machine import MemoryPeak, available_threads, wait_until_idle
from bench.workload import Workload

SHORTEST_SAMPLE = 0.005  # Seconds. Faster calls are repeated within one sample.


class Trial:
    """One contender, ready to run one workload. Its public methods are the worker's requests.

    One thread is timed by CPU time, which leaves out what other processes take.
    """

    def __init__(self, name: str, workload: Workload, inputs: Inputs) -> None:
        self._contender, self._workload, self._inputs = CONTENDERS[name], workload, inputs
        self._job = make_job(self._contender, workload, self._inputs, available_threads())
        self._clock = time.process_time if workload.threads == 1 else time.perf_counter
        self._timer = signal.ITIMER_PROF if workload.threads == 1 else signal.ITIMER_REAL
        self._memory = MemoryPeak()
        prebuilt = workload.phase in ("query", "one query a call")
        self._index = self._job.build(self._inputs.rows) if prebuilt else None
        self._call = self._timed_call(self._job, (inputs.queries, *inputs.later_queries))
        self._first_call, self._stats = self._call, None
        if name == US and not (workload.is_mirror or workload.cpp):  # Warm runs count nothing.
            nearmost = import_module(US)
            self._stats = nearmost.Stats()
            counting = ours.job(nearmost, workload, inputs, self._stats)
            self._first_call = self._timed_call(counting, (inputs.queries,))
        self._loops = 1
        self._result: Any = None

    def _timed_call(self, job: Job, batches: tuple[Any, ...]) -> Callable[[], Any]:
        rows, queries, index = self._inputs.rows, cycle(batches), self._index
        search, one_shot = job.search, job.one_shot
        if self._workload.phase == "build":
            return lambda: job.build(rows)
        if self._workload.phase == "one query a call" and not self._workload.cpp:
            singles = [batches[0][i : i + 1] for i in range(batches[0].shape[0])]
            return lambda: [search(index, query) for query in singles]
        if index is not None:
            return lambda: search(index, next(queries))
        if one_shot is not None:
            return lambda: one_shot(rows, next(queries))
        return lambda: search(job.build(rows), next(queries))

    def first_run(self, cutoff: float = 0.0) -> tuple[float, int | None]:
        """Seconds for the cold run, and the peak memory of it and of any build before it.

        After `cutoff` seconds the timer's signal ends the process, whatever code it is in.
        """
        signal.setitimer(self._timer, cutoff)
        try:
            start = self._clock()
            self._result = self._first_call()
            return self._clock() - start, self._memory.bytes()
        finally:
            signal.setitimer(self._timer, 0)

    def sample(self, slowdown: float = 0.0) -> float:
        """Seconds for one warm run. `slowdown` plants that share of busy work, for self-tests."""
        while True:
            gc.disable()  # As timeit does.
            start = self._clock()
            for _ in range(self._loops):
                result = self._call()
            end = start + (self._clock() - start) * (1 + slowdown)
            while (now := self._clock()) < end:
                pass
            gc.enable()
            del result
            if now - start >= SHORTEST_SAMPLE:
                return (now - start) / self._loops
            self._loops *= 2

    def answers(self) -> Any:
        """A sample of what the first run returned."""
        workload, result = self._workload, self._result
        if workload.is_mirror:
            return mirror_answer(self._contender, workload, self._inputs, available_threads())
        if workload.phase == "build":
            result = self._job.search(result, self._inputs.queries)
        return [answer_to(query, workload, result) for query in checked_queries(workload)]

    def work(self) -> dict[str, Any]:
        """Our configuration, and the index and the counters of the first run where it has them."""
        if self._workload.cpp:
            return {}
        facts: dict[str, Any] = {"config": import_module(US).config()}
        if self._stats is not None:
            facts["counters"] = asdict(self._stats)
            facts["counters"].pop("plans", None)  # A build that is compared may lack it.
            index = self._result if self._workload.phase == "build" else self._index
            if index is not None:
                facts |= {"algorithm": index.algorithm, "index_bytes": index.nbytes}
        return facts

    def version(self) -> str:
        if self._workload.cpp:
            return str(cpp.library(self._contender.name).version().decode())
        if self._contender.package == US:  # A build made in place has no package metadata.
            return str(import_module(US).__version__)
        return metadata.version(self._contender.package)

    def location(self) -> str:
        return str(import_module(self._contender.module).__file__)

    def rest(self) -> None:
        if self._workload.threads != 1:
            wait_until_idle()


def serve(connection: Connection) -> None:
    """Answer each (request, arguments) with (status, value), until the other end closes."""
    trial: Trial | None = None
    while True:
        # The copy moves arrays out of the message, into memory that NumPy allocates as usual.
        request, arguments = copy.deepcopy(connection.recv())
        try:
            value = None
            if request in ("load", "unload"):
                trial = None
                trial = Trial(*arguments) if request == "load" else None
            else:
                value = getattr(trial, request)(*arguments)
            connection.send(("ok", value))
        except Exception as error:
            status = "missing" if isinstance(error, ImportError) else "failed"
            connection.send((status, f"{type(error).__name__}: {error}"))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        serve(Connection(int(sys.argv[1])))
