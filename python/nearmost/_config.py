"""What this installation runs with."""

import os

from nearmost import _core, _simd

__version__ = "0.1.0"


def config() -> dict[str, str | int]:
    """The version, the SIMD level in use, the BLAS that large scans call, and default threads."""
    import scipy

    from nearmost._blas import products

    blas = scipy.show_config("dicts")["Build Dependencies"]["blas"]
    return {
        "version": __version__,
        "simd": _simd.LEVEL,
        "blas": f"{blas['name']} {blas['version']}" if products() else "Eigen",
        "threads": _core.default_threads(),
    }


def show_config() -> None:
    """Prints `config()`."""
    for name, value in config().items():
        print(f"{name}: {value}")


def get_include() -> str:
    """The folder that holds the C++ headers, for a compiler's `-I`."""
    return os.path.join(os.path.dirname(__file__), "include")
