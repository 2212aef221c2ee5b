"""Results as text."""

import math
from collections.abc import Sequence

from bench.contenders import US, library_of
from bench.results import Measurement, Row


def format_seconds(seconds: float) -> str:
    units = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))
    unit, size = next((pair for pair in units if seconds >= 0.9995 * pair[1]), units[-1])
    return f"{seconds / size:.3g} {unit}"


def format_time(measurement: Measurement) -> str:
    if measurement.seconds == math.inf:
        return measurement.status
    return ("" if measurement.samples else "over ") + format_seconds(measurement.seconds)


def fastest_peer(row: Row) -> str:
    for name, peer in row.peers().items():
        return f"{name} {format_time(peer)}{' (reused)' if peer.reused else ''}"
    return ""


def format_ratio(row: Row) -> str:
    if row.ratio is None:
        return ""
    is_bound = not next(iter(row.peers().values())).samples
    decimals = 2 if row.ratio < 10 else 1 if row.ratio < 100 else 0
    return f"{'over ' if is_bound else ''}{row.ratio:.{decimals}f}x"


def format_goal(row: Row) -> str:
    goal = row.workload.goal
    return "" if goal is None else f"{goal:.2g}x{', missed' if row.misses_goal else ''}"


def worst_first(rows: Sequence[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row.ratio or math.inf)


def _line(width: int, name: str, ours: str, peer: str, ratio: str, goal: str) -> str:
    return f"{name:{width}} {ours:>9}  {peer:31} {ratio:>7}  {goal}".rstrip()


def heading(width: int) -> str:
    return _line(width, "workload", US, "fastest peer", "ratio", "goal")


def line(row: Row, width: int) -> str:
    """One line, and one more for each contender that went wrong."""
    workload = row.workload
    cells = format_time(row.ours), fastest_peer(row), format_ratio(row), format_goal(row)
    shape = f"  [{workload.describe()}]" if workload.suite.startswith("random") else ""
    troubles = [
        f"    {name} {each.status}: {each.detail}"
        for name, each in row.measurements.items()
        if each.detail and (name == US or each.status == "failed")
    ]
    return "\n".join([_line(width, workload.title, *cells) + shape, *troubles])


def details(row: Row) -> str:
    """Every contender's time, spread and memory, and our work."""
    lines = [f"    {row.workload.describe()}"]
    for name, each in sorted(row.measurements.items(), key=lambda pair: pair[1].seconds):
        notes = [] if each.spread is None else [f"+{each.spread:.0%}"]
        if each.peak_bytes is not None:
            notes.append(f"peak {each.peak_bytes / 1e6:.0f} MB")
        if "algorithm" in each.work:
            notes.append(f"{each.work['algorithm']} {each.work['index_bytes'] / 1e6:.1f} MB")
        notes += [f"{key}={count:,}" for key, count in each.work.get("counters", {}).items()]
        lines.append(f"    {name:17}{format_time(each):>12}  {'  '.join(notes)}".rstrip())
    return "\n".join(lines)


def conditions(rows: Sequence[Row]) -> str:
    """The hardware and versions behind some rows, and the peers that could not take part."""
    everyone = [(library_of(n), m) for row in rows for n, m in row.measurements.items()]
    facts = [
        *(f"{row.machine['processor']}, {row.machine['cpus']} CPUs" for row in rows),
        *(each.work["config"]["simd"] for _, each in everyone if "config" in each.work),
        *(f"Python {row.machine['python']}" for row in rows),
        *sorted(f"{name} {each.version}" for name, each in everyone if each.version),
    ]
    text = f"{', '.join(dict.fromkeys(facts))}."
    for status in "missing", "failed":
        if names := sorted({name for name, each in everyone if each.status == status}):
            text += f" {status.capitalize()}: {', '.join(names)}."
    return text
