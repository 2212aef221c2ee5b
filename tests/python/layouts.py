"""Draws arrays that hold given values in a random dtype and a random layout in memory."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

REAL_TYPES = ["f8", "f4", "u1", "f2", "g", "i1", "i2", "i4", "i8", "u2", "u4", "u8", "q"]
NATIVE, SWAPPED = ("<", ">") if sys.byteorder == "little" else (">", "<")


def relaid(
    random: np.random.Generator, values: Any, types: list[str] | None = None
) -> NDArray[Any]:
    """The same values, which must be exact in each of `types`, laid out at random.

    The byte order, the start and each stride are drawn apart. An axis along which the values
    repeat may get a stride of zero, and one of length one may get any stride. The bytes between
    the values are noise, and so are the nonzero bytes of true booleans.
    """
    values = np.asarray(values)
    if types is None:
        types = [*REAL_TYPES, *REAL_TYPES[:3] * 3]  # The core reads the first three in place.
        types += ["?"] * 12 if np.isin(values, (0, 1)).all() else []
    dtype = np.dtype(random.choice(types))
    if order := random.choice(["", NATIVE, NATIVE, SWAPPED]):
        dtype = dtype.newbyteorder(order)
    # Half of the arrays are aligned, and have gaps of whole items.
    gap_unit = random.choice([1, dtype.itemsize])
    strides, span, start = [0] * values.ndim, dtype.itemsize, 0
    for axis in random.permutation(values.ndim):
        length = values.shape[axis]
        if length == 1:
            strides[axis] = int(random.integers(-20, 20))
        elif not ((values == values.take([0], axis)).all() and random.random() < 0.7):
            step = span + gap_unit * random.choice([0, 0, 1, 3])
            strides[axis] = int(step * random.choice([1, 1, -1]))
            start += step * (length - 1) if strides[axis] < 0 else 0
            span += step * (length - 1)
    start += gap_unit * random.integers(3)
    memory = random.integers(256, size=start + span, dtype=np.uint8)
    array = np.ndarray(values.shape, dtype, memory, start, strides)
    array[...] = values
    if dtype.kind == "b":
        array.view(np.uint8)[...] = values * random.integers(1, 256, values.shape)
    array.flags.writeable = random.random() < 0.5
    return array
