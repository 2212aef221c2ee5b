"""Runs part of a test in a forked process."""

import multiprocessing
import warnings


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
