"""What each command does. Each returns whether it succeeded."""

import json
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from importlib import import_module

from bench import busy, counters, graphs, refit, report, scenarios, store
from bench.builds import build_directory
from bench.compare import Build, compare, comparison_report
from bench.contenders import peers_for
from bench.results import Row
from bench.runner import Runner, Settings
from bench.selection import matching, select
from bench.suites import file_workload
from bench.workload import Workload

DEMONSTRATED_WORKLOADS = ("tree-k10", "scan-float32")
PLANTED_SLOWDOWN = 0.15


def _selected(options: Namespace) -> list[Workload]:
    if options.data is not None:
        chosen = [file_workload(options.data, options.queries, options.k, options.metric)]
    elif options.queries is not None:
        raise ValueError("--queries goes with --data")
    else:
        chosen = select(options.suites, options.match, options.seed, options.count)
    return [replace(each, threads=options.threads or each.threads) for each in chosen]


def _measure(workloads: Sequence[Workload], settings: Settings, verbose: bool = False) -> list[Row]:
    width = max(len(workload.title) for workload in workloads)
    rows = []
    print(report.heading(width))
    with closing(Runner(settings)) as runner:
        for row in map(runner.run, workloads):
            rows.append(row)
            print(report.line(row, width), flush=True)
            if verbose:
                print(report.details(row), flush=True)
    print(report.conditions(rows))
    return rows


def run(options: Namespace) -> bool:
    peers = None if options.peers is None else tuple(options.peers)
    settings = Settings(options.runs, peers, options.reuse_peers)
    rows = _measure(_selected(options), settings, options.verbose)
    if options.json is not None:
        options.json.write_text(json.dumps([row.as_json() for row in rows], indent=1) + "\n")
    return not any(row.is_faulty for row in rows)


def show(options: Namespace) -> bool:
    workloads = _selected(options)
    width = max(len(workload.title) for workload in workloads)
    for row in report.worst_first([*filter(None, map(store.load, workloads))]):
        print(report.line(row, width))
    return True


def list_workloads(options: Namespace) -> bool:
    for workload in _selected(options):
        print(f"{workload.title}  [{workload.describe()}]  {' '.join(peers_for(workload))}")
    return True


def docs(options: Namespace) -> bool:
    pages = import_module("bench.docs")  # Only this command needs matplotlib.
    suites = pages.suites_in(options.page, options.label, options.suites)
    workloads = select(suites, seed=options.seed, count=options.count)
    if not options.stored:
        _measure(workloads, Settings())
    pages.update(options.page, workloads, options.label)
    return True


def compare_builds(options: Namespace) -> bool:
    workloads = _selected(options)
    old, new = (Build(label, build_directory(label)) for label in (options.old, options.new))
    comparisons = compare(old, new, workloads, options.rounds)
    text = comparison_report(old, new, comparisons)
    print(text)
    if options.markdown is not None:
        options.markdown.write_text(text, encoding="utf-8")
    return not any(each.is_regression for each in comparisons)


def self_test(options: Namespace) -> bool:
    chosen = select(["quick"], options.match or DEMONSTRATED_WORKLOADS)
    workloads = [replace(workload, threads=1) for workload in chosen]
    build = Build("this build")
    slowed = Build(f"this build slowed by {PLANTED_SLOWDOWN:.0%}", slowdown=PLANTED_SLOWDOWN)

    def regressions(new: Build) -> int:
        comparisons = compare(build, new, workloads)
        print(comparison_report(build, new, comparisons), flush=True)
        return sum(each.is_regression for each in comparisons)

    alarms = sum(regressions(build) > 0 for _ in range(options.repeats))
    caught = regressions(slowed)
    print(f"False alarms: {alarms} in {options.repeats} comparisons of a build with itself.")
    print(f"Planted slowdown: caught in {caught} of {len(workloads)} workloads.")
    return alarms == 0 and caught == len(workloads)


def time_when_busy(options: Namespace) -> bool:
    workloads = matching(busy.WORKLOADS, options.match)
    if not workloads:
        raise ValueError(f"no workload matches: {', '.join(w.title for w in busy.WORKLOADS)}")
    print(busy.table(workloads, options.milliseconds / 1000))
    return True


def time_graphs(options: Namespace) -> bool:
    results = list(graphs.measure(matching(graphs.WORKLOADS, options.match)))
    if not results:
        raise ValueError(f"nothing ran of: {', '.join(w.title for w in graphs.WORKLOADS)}")
    print(graphs.table(results))
    if options.plot is not None:
        graphs.plot(results, options.plot)
    return all(ours.recall == 1 for _, ours, _ in results)


def time_scenarios(options: Namespace) -> bool:
    chosen = matching(scenarios.SCENARIOS, options.match)
    if not chosen:
        raise ValueError(f"nothing matches: {', '.join(s.title for s in scenarios.SCENARIOS)}")
    print(scenarios.table(chosen))
    return True


def refit_costs(options: Namespace) -> bool:
    refit.refit(options.update)
    return True


def count_work(options: Namespace) -> bool:
    return counters.gate(options.update)
