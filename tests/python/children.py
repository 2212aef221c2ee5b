"""Runs part of a test in a forked process, under a memory limit or with Ctrl-C."""

import multiprocessing
import resource
import signal
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import nearmost


def in_child(work):
    """The child's exit code, which is 0 if `work` returned. One that hangs is killed."""
    child = multiprocessing.get_context("fork").Process(target=work)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
        child.start()
    child.join(timeout=60)
    child.kill()
    child.join()
    return child.exitcode


def under_a_cap(mebibytes, work):
    """Runs `work` in a process that can map only this much more."""

    def capped():
        nearmost.knn(
            np.random.default_rng(0).random((9999, 3)), k=2, threads=2
        )  # starts the threads
        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, 2 * (mapped + mebibytes * 2**20,))
        work()

    assert in_child(capped) == 0


@contextmanager
def interrupted():
    """Expects the block to run signal handlers while it is inside one call to the core.

    Signals that wait for a call to return are handled only once, so the handler raises when it
    finds the interpreter at one instruction for the third time running.
    """
    places = []

    def handle(_, frame):
        places.append((frame.f_code, frame.f_lasti))
        if places[-3:] == 3 * places[-1:]:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
