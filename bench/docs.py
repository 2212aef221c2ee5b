"""Write measured figures into speed.md, between its marker comments, and draw the chart."""

import re
import statistics
import textwrap
from collections.abc import Sequence
from pathlib import Path

from bench import markdown, report, store
from bench.chart import draw_chart
from bench.contenders import US
from bench.results import Row
from bench.selection import select
from bench.suites import HEADLINE_SUITES
from bench.workload import Workload

BLOCK = re.compile(r"(<!-- bench:(\S+) -->).*?(<!-- /bench -->)", re.DOTALL)
LONGEST_TABLE = 12
WORST_SHOWN = 8  # Of a longer suite.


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
        report.format_goal(row),
    ]


def suite_text(rows: Sequence[Row]) -> str:
    """A table and the conditions of its runs. A long suite gets a summary and its worst rows."""
    header = ("Workload", "Input", US, "Per query", "Fastest peer", "Ratio", "Goal")
    paragraphs, shown = [], rows
    ratios = [row.ratio for row in rows if row.ratio is not None]
    if len(ratios) > LONGEST_TABLE:
        met = len(ratios) - sum(row.misses_goal for row in rows)
        paragraphs.append(
            f"{met} of {len(ratios)} workloads meet their goal, and the median ratio is "
            f"{statistics.median(ratios):.2f}x. The misses, then the lowest ratios:"
        )
        ranked = sorted(report.worst_first(rows), key=lambda row: not row.misses_goal)
        shown = ranked[: max(WORST_SHOWN, len(ratios) - met)]
    paragraphs.append(markdown.table(header, [_cells(row) for row in shown]))
    paragraphs.append(textwrap.fill(markdown.escape(report.conditions(rows)), 100))
    return "\n\n".join(paragraphs)


def suites_in(page: Path) -> list[str]:
    suites = [block[2] for block in BLOCK.finditer(page.read_text(encoding="utf-8"))]
    if not suites:
        raise ValueError(f"{page} has no block from <!-- bench:SUITE --> to <!-- /bench -->")
    return suites


def update(page: Path) -> None:
    """Fill every block of the page from the store. The chart goes beside it."""
    rows = {suite: [*map(_publishable, select([suite]))] for suite in suites_in(page)}
    old = page.read_text(encoding="utf-8")
    new = BLOCK.sub(lambda block: f"{block[1]}\n{suite_text(rows[block[2]])}\n{block[3]}", old)
    page.write_text(new, encoding="utf-8")
    if headline := {suite: rows[suite] for suite in HEADLINE_SUITES if suite in rows}:
        draw_chart(headline, page.with_suffix(".png"))
