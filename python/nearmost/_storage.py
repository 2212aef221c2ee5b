"""Saves, loads and pickles an index. Files and pickles use one format, which the core defines."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from nearmost import _core
from nearmost._arguments import as_flag
from nearmost._columns import decode_names, encode_names
from nearmost._errors import short_repr
from nearmost._groups import Groups

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from nearmost._columns import Names

Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]


class Labels(NamedTuple):
    """What only Python knows of an index."""

    columns: Names | None
    groups: Groups


def _as_path(path: Path) -> bytes:
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"path must be a str, bytes or os.PathLike, but is {short_repr(path)}")
    try:
        encoded = os.fsencode(os.path.expanduser(path))
        if sys.platform == "win32":
            encoded.decode()  # the core turns it into UTF-16 and back
    except UnicodeError:
        raise ValueError(f"the file system cannot encode the path {path!r}") from None
    if not encoded or b"\0" in encoded:
        raise ValueError(f"the path {path!r} is empty or holds a null character")
    return encoded


def save(core: _core.Index, labels: Labels, path: Path) -> None:
    sections = {"columns": encode_names(labels.columns), "group_names": labels.groups.encode()}
    core.save(_as_path(path), sections)


def load(path: Path, mmap: bool) -> tuple[_core.Index | _core.Dynamic, Labels]:
    """The index in a file, and its labels."""
    core, (names, groups) = _core.load(
        _as_path(path), as_flag(mmap, "mmap"), ["columns", "group_names"]
    )
    columns = (core.snapshot() if isinstance(core, _core.Dynamic) else core).columns
    try:
        return core, Labels(decode_names(names, columns), Groups.decode(groups))
    except ValueError as error:
        raise ValueError(f"{os.fsdecode(path)}: the saved index is damaged: {error}") from None


def state_of(core: _core.Index) -> tuple[NDArray[np.uint8], Callable[..., float] | None]:
    """The bytes of an index and its callable metric, if it has one.

    The bytes are an array so that joblib can map them, and pickle can send them out of band.
    """
    return core.encode(), core.function


def restore(
    saved: NDArray[np.uint8], function: Callable[..., float] | None
) -> _core.Index | _core.Dynamic:
    """The inverse of `state_of`.

    A read-only map is used in place. Other memory is copied, because its owner may reuse it.
    """
    return _core.decode(saved, function, isinstance(saved, np.memmap) and saved.mode == "r")
