"""Start a worker and talk to it."""

import os
import signal
import subprocess
import sys
from multiprocessing import Pipe
from typing import Any

from bench.cache import CHECKOUT

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class WorkerError(Exception):
    def __init__(self, status: str, detail: str) -> None:
        super().__init__(detail)
        self.status = status  # "missing", "failed", "cut off" or "wrong".


class Worker:
    """A `bench.worker` process. It starts on first use, and again after it has ended."""

    def __init__(self, threads: int | None, **environment: str) -> None:
        limits = dict.fromkeys(THREAD_VARIABLES, str(threads)) if threads else {}
        self._environment = {**os.environ, **limits, **environment}
        self._process: subprocess.Popen[bytes] | None = None

    def _start(self) -> subprocess.Popen[bytes]:
        self._connection, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-m", "bench.worker", str(theirs.fileno())]
            return subprocess.Popen(
                command, cwd=CHECKOUT, env=self._environment, pass_fds=[theirs.fileno()]
            )

    def ask(self, request: str, *arguments: Any) -> Any:
        process = self._process = self._process or self._start()
        try:
            self._connection.send((request, arguments))
            status, value = self._connection.recv()
        except (EOFError, ConnectionError):
            code = process.wait()
            self.close()
            if -code in (signal.SIGALRM, signal.SIGPROF):
                raise WorkerError("cut off", "") from None
            raise WorkerError("failed", f"the process ended with code {code}") from None
        if status != "ok":
            raise WorkerError(status, value)
        return value

    def unload(self) -> None:
        """Free the workload's memory, and keep the imports for the next."""
        if self._process is not None:
            self.ask("unload")

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._connection.close()
            self._process = None
