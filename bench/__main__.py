"""The command line. Exit status: 0, 1 for a regression or a wrong answer, 2 for any other error."""

import subprocess
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path


def _report_missing(error: ModuleNotFoundError) -> int:
    print(f"error: {error}; run `pip install -r bench/requirements.txt`", file=sys.stderr)
    return 2


# An uncaught error would exit with 1, which is the status of a regression.
try:
    from bench import commands
    from bench.cache import CHECKOUT
    from bench.compare import MOST_ROUNDS
    from bench.contenders import CONTENDERS
    from bench.process import WorkerError
    from bench.runner import Settings
    from bench.selection import DEFAULT_SHAPES, SUITE_NAMES
except ModuleNotFoundError as missing:
    sys.exit(_report_missing(missing))


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _add_match(parser: ArgumentParser) -> None:
    text = "keep workloads whose suite/name contains one of these; * and ? are wildcards"
    parser.add_argument("-m", "--match", nargs="+", default=[], metavar="PATTERN", help=text)


def _add_shapes(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--seed", type=int, default=0, help="of the random shapes (%(default)s)")
    add("--count", type=_positive, default=DEFAULT_SHAPES, help="random shapes (%(default)s)")


def _add_selection(parser: ArgumentParser, suite: str, threads: int | None = None) -> None:
    add = parser.add_argument
    add("suites", nargs="*", default=[suite], help=f"{', '.join(SUITE_NAMES)} ({suite})")
    _add_match(parser)
    text = f"for every contender; 1 is timed by CPU time ({threads or 'all CPUs'})"
    add("-t", "--threads", type=_positive, default=threads, help=text)
    _add_shapes(parser)
    add("--data", type=Path, metavar="NPY", help="search your own rows instead of a suite")
    add("--queries", type=Path, metavar="NPY", help="for --data (a self-search)")
    add("-k", type=_positive, default=10, help="for --data (%(default)s)")
    add("--metric", default="euclidean", help="for --data (%(default)s)")


def _add_run(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _add_selection(parser, "speed")
    add("--peers", nargs="*", choices=list(CONTENDERS), help="only these; none if none is named")
    add("-r", "--reuse-peers", action="store_true", help="take peers' times from the store")
    add("--runs", type=_positive, default=Settings.runs, help="most warm runs (%(default)s)")
    add("-v", "--verbose", action="store_true", help="every contender, memory and work counters")
    add("--json", type=Path, help="write the results here")


def _add_compare(parser: ArgumentParser) -> None:
    for side in "old", "new":
        parser.add_argument(side, help="a git revision, or a directory with the package in it")
    _add_selection(parser, "quick", threads=1)
    text = "the most rounds; a verdict takes at least six (%(default)s)"
    parser.add_argument("--rounds", type=_positive, default=MOST_ROUNDS, help=text)
    parser.add_argument("--markdown", type=Path, help="also write the table here")


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="python -m bench", description="Benchmarks for nearmost.")
    subparsers = parser.add_subparsers(required=True, metavar="command")

    def command(name: str, action: Callable[[Namespace], bool], text: str) -> ArgumentParser:
        subparser = subparsers.add_parser(name, help=text, description=text)
        subparser.set_defaults(action=action)
        return subparser

    _add_run(command("run", commands.run, "time nearmost beside its peers"))
    _add_selection(command("list", commands.list_workloads, "list workloads and peers"), "full")
    _add_selection(command("show", commands.show, "print stored results, worst first"), "full")
    _add_compare(command("compare", commands.compare_builds, "compare two commits or builds"))

    test = command("self-test", commands.self_test, "show that the verdict holds on this machine")
    _add_match(test)
    test.add_argument("--repeats", type=_positive, default=10, help="self-comparisons (10)")

    busy = command("busy", commands.time_when_busy, "time default threads on a busy machine")
    _add_match(busy)
    busy.add_argument("--milliseconds", type=_positive, default=200, help="for a timing (200)")

    graphs = command("graphs", commands.time_graphs, "time whole k-NN graphs beside pynndescent")
    _add_match(graphs)
    graphs.add_argument("--plot", type=Path, help="draw time against rows here")

    text = "time changing data, compact types, groups and crystals beside their peers"
    _add_match(command("scenarios", commands.time_scenarios, text))

    refit = command("refit", commands.refit_costs, "fit the cost model to this machine")
    refit.add_argument("--update", action="store_true", help="rewrite cost_model.hpp")

    gate = command("counters", commands.count_work, "check the work counters against the record")
    gate.add_argument("--update", action="store_true", help="rewrite the record")

    docs = command("docs", commands.docs, "regenerate the tables and the chart in docs/")
    docs.add_argument("suites", nargs="*", help="only the blocks of these suites")
    docs.add_argument("--label", default="", help="fill the blocks <!-- bench:SUITE LABEL -->")
    _add_shapes(docs)
    docs.add_argument("--stored", action="store_true", help="from the store, timing nothing")
    docs.add_argument("--page", type=Path, default=CHECKOUT / "docs" / "speed.md")
    return parser


def main() -> int:
    options = _parser().parse_args()
    try:
        return 0 if options.action(options) else 1
    except ModuleNotFoundError as error:
        return _report_missing(error)
    except (ValueError, OSError, WorkerError, subprocess.CalledProcessError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1 if isinstance(error, WorkerError) and error.status == "wrong" else 2


if __name__ == "__main__":
    sys.exit(main())
