"""The README's chart: our time beside the two fastest other libraries, on each headline row."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.contenders import US, library_of
from bench.report import conditions, format_ratio, format_time
from bench.results import Measurement, Row

TITLES = {"trees": "Trees", "scans": "Scans", "other": "Other searches"}
OUR_COLOUR, PEER_COLOUR, QUIET_TEXT = "#0b62c4", "#b9c0c9", "#555d68"
PEERS_SHOWN = 2
LINES_PER_ROW = PEERS_SHOWN + 3.6  # A title, a description, the bars and a gap.
LEFT, RIGHT = -0.5, 1.45  # The longest bar runs from 0 to 1.


def _shown(row: Row) -> dict[str, Measurement]:
    """Us, then the best setting of each of the fastest libraries."""
    best = {US: row.ours}
    for name, peer in row.peers().items():
        if len(best) <= PEERS_SHOWN:
            best.setdefault(library_of(name), peer)
    return best


def _draw_row(axes: Axes, row: Row, top: float) -> None:
    workload, shown = row.workload, _shown(row)
    axes.text(LEFT, top, workload.name, weight="bold", size=12, va="center")
    axes.text(1, top, format_ratio(row), weight="bold", size=13, color=OUR_COLOUR,
              ha="right", va="center")  # fmt: skip
    axes.text(LEFT, top + 0.9, workload.describe(), size=7.5, color=QUIET_TEXT, va="center")
    longest = max(each.seconds for each in shown.values())
    for line, (name, each) in enumerate(shown.items()):
        y, length = top + 1.85 + line, each.seconds / longest
        axes.barh(y, length, height=0.78, color=OUR_COLOUR if name == US else PEER_COLOUR)
        axes.text(-0.02, y, name, size=9, ha="right", va="center")
        axes.text(length + 0.02, y, format_time(each), size=9, va="center")


def draw_chart(suites: Mapping[str, Sequence[Row]], file: Path) -> None:
    most_rows = max(map(len, suites.values()))
    figure = Figure(figsize=(4.7 * len(suites), 1.2 + 1.05 * most_rows), layout="constrained")
    figure.suptitle("Time for one call, and how many times faster than the fastest peer", size=14)
    caption = conditions([row for rows in suites.values() for row in rows])
    figure.supxlabel(caption, size=8, color=QUIET_TEXT, wrap=True)
    for column, (suite, rows) in enumerate(suites.items(), start=1):
        axes = figure.add_subplot(1, len(suites), column)
        axes.set_title(TITLES[suite], loc="left", size=15, weight="bold", color=OUR_COLOUR)
        axes.set(xlim=(LEFT, RIGHT), ylim=(most_rows * LINES_PER_ROW - 1, -0.8))
        axes.set_axis_off()
        for position, row in enumerate(rows):
            _draw_row(axes, row, position * LINES_PER_ROW)
    figure.savefig(file, dpi=110, facecolor="white", bbox_inches="tight", pad_inches=0.25)
