"""A regression gate that needs no clock: the work counted on the quick suite."""

import json
from contextlib import closing
from pathlib import Path

from bench.contenders import US
from bench.data.inputs import make_inputs
from bench.process import Worker, WorkerError
from bench.runner import verify
from bench.suites import SUITES

RECORD = Path(__file__).with_name("counters.json")
SIMD_LEVEL = "avx2"  # Every x86 CI machine has it, and it runs the integer filters.
COSTS = ("distances", "measured", "leaves", "splits")  # More pruning is not a cost.
TOLERANCE = 0.02  # Another BLAS rounds differently, which moves a few rows across a filter.

Counts = dict[str, dict[str, int]]


def count_work() -> Counts:
    counts = {}
    with closing(Worker(threads=1, NEARMOST_SIMD=SIMD_LEVEL)) as worker:
        for workload in SUITES["quick"]:
            if workload.phase == "build":
                continue
            inputs = make_inputs(workload)
            try:
                worker.ask("load", US, workload, inputs)
                worker.ask("first_run")
                verify(worker, workload, inputs)
                counters = worker.ask("work")["counters"]
            except WorkerError as error:
                raise WorkerError(error.status, f"{workload.name}: {error}") from error
            counts[workload.name] = {name: counters[name] for name in COSTS}
    return counts


def differences(recorded: Counts, counted: Counts) -> tuple[list[str], list[str]]:
    """What fails the gate, and what has improved enough to be worth recording."""
    failures = [f"{name}: recorded, but not run" for name in recorded if name not in counted]
    gains = []
    for name, counters in counted.items():
        if name not in recorded:
            failures.append(f"{name}: not recorded")
            continue
        for counter in COSTS:
            before, now = recorded[name][counter], counters[counter]
            change = f"{name}: {counter} went from {before:,} to {now:,}"
            if now > before * (1 + TOLERANCE):
                failures.append(change)
            elif now < before * (1 - TOLERANCE):
                gains.append(change)
    return failures, gains


def gate(update: bool) -> bool:
    """Whether the work is within the record, which `update` rewrites first."""
    if not update and not RECORD.exists():
        raise ValueError(f"{RECORD} does not exist; `python -m bench counters --update` writes it")
    counted = count_work()
    if update:
        RECORD.write_text(json.dumps(counted, indent=2) + "\n")
    failures, gains = differences(json.loads(RECORD.read_text()), counted)
    for label, lines in ("FAILED", failures), ("better", gains):
        for line in lines:
            print(f"{label} {line}")
    print(f"Work counters: {len(counted)} workloads, {len(failures)} failures.")
    if failures or gains:
        print("If the change is meant, record it with `python -m bench counters --update`.")
    return not failures
