"""Chooses the SIMD level whose extension module is loaded."""

import os

from nearmost import _cpu

SUPPORTED = _cpu.levels().split()
LEVEL = os.environ.get("NEARMOST_SIMD") or SUPPORTED[0]

if LEVEL not in SUPPORTED:
    raise ImportError(
        f"NEARMOST_SIMD is {LEVEL!r}, but this processor runs only: {', '.join(SUPPORTED)}"
    )
