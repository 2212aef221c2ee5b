"""What this installation runs with."""

import os

from nearmost import _core, _simd

__version__ = "0.2.0"


def config() -> dict[str, str | int]:
    """Describes this installation.

    Returns:
        A dict of the `version`, the `simd` level in use, the `blas` library that large scans call,
        and the default number of `threads`.

    Examples:
        >>> list(nearmost.config())
        ['version', 'simd', 'blas', 'threads']
    """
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
    """Prints `config()`, for a bug report.

    Examples:
        >>> nearmost.show_config()  # doctest: +ELLIPSIS
        version: ...
        simd: ...
        blas: ...
        threads: ...
    """
    for name, value in config().items():
        print(f"{name}: {value}")


def get_include() -> str:
    """Locates the C++ headers that are installed with the package.

    Returns:
        The folder to give to a compiler's `-I` option.

    Examples:
        >>> nearmost.get_include()  # doctest: +ELLIPSIS
        '...nearmost...include'
    """
    return os.path.join(os.path.dirname(__file__), "include")
