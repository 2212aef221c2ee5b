import sys

import numpy as np
import pytest

# The benchmarks run only on Linux.
collect_ignore_glob = [] if sys.platform == "linux" else ["test_bench_*"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)
