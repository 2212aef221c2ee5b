"""Runs part of a test in a forked process, under a memory limit or with Ctrl-C."""

import multiprocessing
import signal
import sys
import threading
import warnings
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest

import nearmost

IS_WINDOWS = sys.platform == "win32"
posix_only = pytest.mark.skipif(IS_WINDOWS, reason="needs a POSIX system")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

if not IS_WINDOWS:
    import resource


def in_child(work):
    """The child's exit code, which is 0 if `work` returned. One that hangs is killed."""
    if IS_WINDOWS:
        pytest.skip("Windows has no fork")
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
    if sys.platform != "linux":
        pytest.skip("needs Linux")

    def capped():
        nearmost.knn(
            np.random.default_rng(0).random((9999, 3)), k=2, threads=2
        )  # starts the threads
        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, 2 * (mapped + mebibytes * 2**20,))
        work()

    assert in_child(capped) == 0


@contextmanager
def ticking(handler):
    """Raises a signal for `handler` every 5 ms. Windows has no timer for that, so a thread does."""
    number = signal.SIGINT if IS_WINDOWS else signal.SIGALRM
    stopped = threading.Event()

    def tick():
        while not stopped.wait(0.005):
            signal.raise_signal(number)

    with ExitStack() as undo:
        undo.callback(signal.signal, number, signal.signal(number, handler))
        if IS_WINDOWS:
            ticker = threading.Thread(target=tick)
            ticker.start()
            undo.callback(ticker.join)
            undo.callback(stopped.set)
        else:
            signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
            undo.callback(signal.setitimer, signal.ITIMER_REAL, 0)
        yield


@contextmanager
def interrupted():
    """Expects the block to run signal handlers while it is inside one call to the core.

    Signals that wait for a call to return are handled only once, so the handler raises when it
    finds the interpreter at one instruction for the third time running.
    """
    places = []

    def handle(_, frame):
        if None in places:
            return
        places.append((frame.f_code, frame.f_lasti))
        if places[-3:] == 3 * places[-1:]:
            places.append(None)  # so that it raises only once
            raise KeyboardInterrupt

    with ticking(handle), pytest.raises(KeyboardInterrupt):
        yield
