"""Paths and pickles of an index. The core owns the format, which both use."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from nearmost import _core

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]


def as_path(path: Path) -> bytes:
    encoded = os.fsencode(os.path.expanduser(path))
    if not encoded or b"\0" in encoded:
        raise ValueError(f"the path {path!r} is empty or holds a null character")
    return encoded


def load(path: Path, mmap: bool) -> _core.Index:
    return _core.load(as_path(path), bool(mmap))


def state_of(core: _core.Index) -> tuple[NDArray[np.uint8], Callable[..., float] | None]:
    """The bytes are an array so that joblib can map them, and pickle can send them out of band."""
    return core.encode(), core.function


def restore(saved: NDArray[np.uint8], function: Callable[..., float] | None) -> _core.Index:
    """Shares a read-only map. Any other memory is copied, because its owner may reuse it."""
    return _core.decode(saved, function, isinstance(saved, np.memmap) and saved.mode == "r")
