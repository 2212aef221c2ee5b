"""Every SIMD level that this processor runs gives the same bits."""

import hashlib
import os
import subprocess
import sys

import numpy as np
import pytest

import nearmost
from nearmost import _simd
from test_oracle import ALGORITHMS, METRICS, options_for, points_for


def digests():
    """One line for each search, with a hash of its answer."""
    for metric in METRICS:
        for rows, columns in [(300, 3), (300, 16), (2000, 43)]:
            data, queries = points_for(metric, "float64", rows, columns)
            options = options_for(metric, data.shape[1])
            if rows > 300 and metric in ("seuclidean", "mahalanobis"):
                del options["metric_params"]
            for algorithm in ALGORITHMS[:3]:
                found = nearmost.Index(data, algorithm=algorithm, **options).query(queries, 12)
                answer = np.nan_to_num(found.distances, nan=-1).tobytes() + found.indices.tobytes()
                yield f"{metric} {columns} {algorithm} {hashlib.sha256(answer).hexdigest()}"


@pytest.mark.parametrize("level", [level for level in _simd.SUPPORTED if level != _simd.LEVEL])
def test_the_same_bits(level):
    environment = os.environ | {"NEARMOST_SIMD": level}
    output = subprocess.check_output([sys.executable, __file__], env=environment, text=True)
    assert output.splitlines() == [level, *digests()]


if __name__ == "__main__":
    print(nearmost.config()["simd"], *digests(), sep="\n")
