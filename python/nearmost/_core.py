"""Replaces itself with the extension module that was compiled for the chosen SIMD level."""

import importlib
import sys

from nearmost._simd import LEVEL

sys.modules[__name__] = importlib.import_module(f"{__name__}_{LEVEL}")
