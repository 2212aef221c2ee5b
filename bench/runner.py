"""Time the contenders on one workload after another."""

from dataclasses import dataclass

from bench import oracle, store
from bench.contenders import CONTENDERS, US, library_of, peers_for
from bench.data.inputs import Inputs, MissingDataError, make_inputs
from bench.machine import describe_machine
from bench.process import Worker, WorkerError
from bench.results import Measurement, Row
from bench.workload import Workload

HOPELESS = 1.25  # A peer that takes this many times the fastest peer so far gets no further run.
FIRST_CALL_COSTS = 0.4  # Seconds allowed on top of that, for lazy imports and the like.
LONGEST_RUN = 30.0
DECISIVE_RATIO, DECISIVE_SECONDS = 20, 5.0  # A peer beyond both has lost clearly enough.
BUDGET_PER_RUN = 0.2  # Seconds. A slower contender gets fewer runs.
LONG_RUN = 2.0  # Seconds. Being cold hardly shows in a run this long, so it is not repeated.


@dataclass(frozen=True)
class Settings:
    runs: int = 5
    peers: tuple[str, ...] | None = None  # None: all of them.
    reuse_peers: bool = False

    def admits(self, peer: str) -> bool:
        return self.peers is None or peer in self.peers or library_of(peer) in self.peers


def verify(worker: Worker, workload: Workload, inputs: Inputs) -> None:
    """Raise a WorkerError unless the worker's first run gave right answers."""
    if fault := oracle.check(workload, inputs, worker.ask("answers")):
        raise WorkerError("wrong", fault)


class Runner:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._machine = describe_machine()
        self._workers: dict[tuple[str, int | None, bool], Worker] = {}

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()

    def run(self, workload: Workload) -> Row:
        """A row in which every contender was timed afresh also goes into the store."""
        row = Row(workload, self._machine)
        try:
            inputs = make_inputs(workload)
        except MissingDataError as error:
            row.measurements[US] = Measurement("skipped", str(error))
            return row
        reusable = store.peer_times(workload) if self._settings.reuse_peers else {}
        peers = peers_for(workload)
        for name in US, *filter(self._settings.admits, peers):
            row.measurements[name] = reusable.get(name) or self._measure(name, row, inputs)
        if not reusable and all(map(self._settings.admits, peers)):
            store.save(row)
        return row

    def _measure(self, name: str, row: Row, inputs: Inputs) -> Measurement:
        workload = row.workload
        # Apart, too, are those of our interfaces that load another OpenMP runtime.
        apart = name == US and (workload.task == "neighbors" or workload.cpp)
        slot = CONTENDERS[name].module, workload.threads, apart
        worker = self._workers.setdefault(slot, Worker(workload.threads))
        measurement = Measurement()
        try:
            worker.ask("load", name, workload, inputs)
            measurement.version = worker.ask("version")
            self._time(worker, None if name == US else _patience(row), measurement)
            if name == US:
                measurement.work = worker.ask("work")
                verify(worker, workload, inputs)
            worker.ask("rest")
        except WorkerError as error:
            measurement.status, measurement.detail = error.status, str(error)
        worker.unload()
        return measurement.per_call(workload.calls)

    def _time(self, worker: Worker, patience: float | None, measurement: Measurement) -> None:
        measurement.cutoff = 0.0 if patience is None else patience + FIRST_CALL_COSTS
        cold, measurement.peak_bytes = worker.ask("first_run", measurement.cutoff)
        samples, runs = measurement.samples, self._settings.runs
        if cold > LONG_RUN:
            samples.append(cold)
            return
        while len(samples) < runs and sum(samples) < runs * BUDGET_PER_RUN:
            samples.append(worker.ask("sample"))
            if patience is not None and min(samples) > patience:
                return


def _patience(row: Row) -> float:
    """The seconds for one run beyond which a further peer is hopeless."""
    times = [HOPELESS * peer.seconds * row.workload.calls for peer in row.peers().values()]
    decisive = max(DECISIVE_SECONDS, DECISIVE_RATIO * row.ours.seconds * row.workload.calls)
    return min(LONGEST_RUN, decisive, *times)
