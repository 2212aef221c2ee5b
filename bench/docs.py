"""Write measured figures into speed.md, between its marker comments, and draw the chart."""

import re
import statistics
from collections.abc import Sequence
from pathlib import Path

from bench import markdown, report, store
from bench.chart import draw_chart
from bench.contenders import US
from bench.results import Row
from bench.suites import HEADLINE_SUITES
from bench.workload import Workload

BLOCK = re.compile(
    r"(?P<start><!-- bench:(?P<suite>\S+) ?(?P<label>[\w-]*) -->).*?(?P<end><!-- /bench -->)",
    re.DOTALL,
)
LONGEST_TABLE = 12
WORST_SHOWN = 3  # Of a longer suite.


def _publishable(workload: Workload) -> Row:
    row = store.load(workload)
    if row is None or row.ours.status != "ok":
        reason = "no stored run" if row is None else f"the status {row.ours.status!r}"
        raise ValueError(f"{workload.title} has {reason}: `python -m bench run {workload.suite}`")
    return row


def _cells(row: Row) -> list[str]:
    workload = row.workload
    per_query = row.ours.seconds / workload.batch
    return [
        workload.name,
        workload.describe(),
        report.format_time(row.ours),
        report.format_seconds(per_query) if workload.suite == "scaling" else "",
        report.fastest_peer(row),
        report.format_ratio(row),
    ]


def suite_text(rows: Sequence[Row]) -> str:
    """A table and the conditions of its runs. A long suite gets a summary and its worst rows."""
    header = ("Workload", "Input", US, "Per query", "Fastest peer", "Ratio")
    paragraphs, shown = [], rows
    ratios = [row.ratio for row in rows if row.ratio is not None]
    if len(ratios) > LONGEST_TABLE:
        rated = report.worst_first(rows)[: len(ratios)]
        summary = (
            f"Of {len(ratios)} workloads, the median ratio is "
            f"{statistics.median(ratios):.2f}x, and the range is {report.format_ratio(rated[0])} "
            f"to {report.format_ratio(rated[-1])}. These are the lowest:"
        )
        paragraphs.append(summary)
        shown = rated[: max(WORST_SHOWN, sum(ratio < 1 for ratio in ratios))]
    paragraphs.append(markdown.table(header, [_cells(row) for row in shown], is_aligned=False))
    paragraphs.append(markdown.escape(report.conditions(rows)))
    return "\n\n".join(paragraphs)


def suites_in(page: Path, label: str = "", wanted: Sequence[str] = ()) -> list[str]:
    """The suites that have a block with this label. Each that is `wanted` must have one."""
    blocks = BLOCK.finditer(page.read_text(encoding="utf-8"))
    suites = [block["suite"] for block in blocks if block["label"] == label]
    missing = [suite for suite in wanted if suite not in suites]
    if missing or not suites:
        marker = f"{missing[0] if missing else 'SUITE'} {label}".strip()
        raise ValueError(f"{page} has no block from <!-- bench:{marker} --> to <!-- /bench -->")
    return list(wanted) or suites


def update(page: Path, workloads: Sequence[Workload], label: str = "") -> None:
    """Fill the workloads' blocks with this label from the store. The chart goes beside the page."""
    rows: dict[str, list[Row]] = {}
    for workload in workloads:
        rows.setdefault(workload.suite, []).append(_publishable(workload))

    def filled(block: re.Match[str]) -> str:
        if block["label"] != label or block["suite"] not in rows:
            return block[0]
        return f"{block['start']}\n{suite_text(rows[block['suite']])}\n{block['end']}"

    page.write_text(BLOCK.sub(filled, page.read_text(encoding="utf-8")), encoding="utf-8")
    charted = [suite for suite in HEADLINE_SUITES if suite in suites_in(page, label)]
    if charted and rows.keys() >= set(charted):
        name = f"{page.stem}-{label}" if label else page.stem
        draw_chart({suite: rows[suite] for suite in charted}, page.with_name(f"{name}.png"))
