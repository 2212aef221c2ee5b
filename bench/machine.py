"""Facts about this machine and this process."""

import ctypes
import os
import platform
import re
import time
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path


def available_threads() -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("OMP_NUM_THREADS") or cpus or 1)


def describe_machine() -> dict[str, str]:
    metadata = import_module("pyperf").Run([1.0], collect_metadata=True).get_metadata()
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "processor": metadata.get("cpu_model_name", platform.machine()),
        "cpus": str(available_threads()),
        "load": str(metadata.get("load_avg_1min", "")),
        "platform": platform.platform(),
        "python": platform.python_version(),
        "numpy": import_module("numpy").__version__,
    }


class MemoryPeak:
    """How far resident memory has risen above its level at construction. Linux only."""

    def __init__(self) -> None:
        self._start: int | None = None
        try:
            if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
                trim(0)  # Freed memory that stayed resident would be reused unseen.
            Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
            self._start = self._high_water()
        except OSError:
            pass

    def bytes(self) -> int | None:
        return None if self._start is None else max(0, self._high_water() - self._start)

    @staticmethod
    def _high_water() -> int:
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def wait_until_idle() -> None:
    """Thread pools spin for a while after their work, which would slow the next contender."""
    nap = 0.005
    for _ in range(100):
        before = time.process_time()
        time.sleep(nap)
        if time.process_time() - before < nap / 5:
            return
