"""Finds SciPy's BLAS for the core, which calls it without changing its thread settings."""

import functools
import sys

# The core multiplies with Eigen until it has spent about as long as importing SciPy takes.
_WORTH_IMPORTING = 2e10

_operations = 0.0


@functools.cache
def products() -> tuple[object, object] | None:
    """The capsules of sgemm and dgemm, unless they take 64-bit integers."""
    from scipy.linalg import cython_blas

    # This table is how Cython exports the functions that a module declares for others to call.
    capsules = vars(cython_blas)["__pyx_capi__"]
    if '"void (char *, char *, int *, int *, int *,' not in repr(capsules["dgemm"]):
        return None
    return capsules["sgemm"], capsules["dgemm"]


def products_for(operations: float) -> tuple[object, object] | None:
    """The products, once the work so far and this much more are worth loading them for."""
    global _operations
    _operations += operations
    is_worthwhile = _operations >= _WORTH_IMPORTING or "scipy.linalg" in sys.modules
    return products() if is_worthwhile else None
