"""The latest complete row of each workload, so that suites can be recorded one at a time."""

import hashlib
import json
import os
from dataclasses import replace
from pathlib import Path

from bench.cache import cache_directory, write_whole
from bench.contenders import US, library_of
from bench.results import Measurement, Row
from bench.workload import Workload


def _file(workload: Workload) -> Path:
    """A changed workload gets a new file, unless only its goal changed."""
    modified = [os.stat(file).st_mtime_ns for file in workload.data.files]
    identity = repr((replace(workload, goal=None), modified))
    return cache_directory("results") / f"{hashlib.sha256(identity.encode()).hexdigest()}.json"


def save(row: Row) -> None:
    write_whole(_file(row.workload), json.dumps(row.as_json()).encode())


def load(workload: Workload) -> Row | None:
    file = _file(workload)
    if not file.exists():
        return None
    document = json.loads(file.read_bytes())
    row = Row(workload, document["machine"])
    for name, fields in document["measurements"].items():
        del fields["spread"]
        row.measurements[name] = Measurement(**fields)
    return row


def peer_times(workload: Workload) -> dict[str, Measurement]:
    """The stored measurements of other libraries."""
    row = load(workload)
    stored = row.measurements.items() if row else ()
    return {name: replace(each, reused=True) for name, each in stored if library_of(name) != US}
