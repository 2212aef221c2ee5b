"""Converts whatever a user passes as an array into a form that the C++ core can read.

Every array that reaches the core comes from `as_dense_rows`, `as_contiguous` or `as_floats`. They
copy only when the core cannot read the array where it lies.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from nearmost._errors import describe_position, short_repr
from nearmost._frames import refuse_dates, with_missing_categories_kept

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    Floats: TypeAlias = NDArray[np.float64]
    Ints: TypeAlias = NDArray[np.int64]

PLAIN_ROWS = {list, tuple, np.ndarray}


def as_array(values: Any, name: str) -> NDArray[Any]:
    """`numpy.asarray`, with errors that name the argument. Masked values are refused."""
    if type(values) is np.ndarray:
        return values
    if type(values) not in (list, float, int):  # These checks would slow down one small query.
        _refuse_masked(values, name)
        refuse_dates(values, name)
        values = with_missing_categories_kept(values)
    try:
        array = np.asarray(values)
    except (MemoryError, OSError):
        raise
    except Exception as error:  # Each array library raises error classes of its own.
        if isinstance(values, list | tuple):
            _refuse_ragged(values, name)
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"cannot read the {name} as an array: {error}") from error
    if array.ndim > 1 and isinstance(values, list | tuple):
        kinds = set(map(type, values))
        if not kinds <= PLAIN_ROWS:
            return _with_missing_values_of_rows(array, values, kinds, name)
    return array


def as_numbers(values: Any, name: str) -> NDArray[Any]:
    """An array of any shape and layout whose dtype is boolean, integer or floating point."""
    array = as_array(values, name)
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind == "O":
        return _from_objects(array, name)
    if array.dtype.names:
        raise TypeError(
            f"the {name} must be a plain array, not one of records; "
            "see numpy.lib.recfunctions.structured_to_unstructured"
        )
    if np.can_cast(array.dtype, np.float64):  # A dtype from another package, such as bfloat16.
        return array.astype(np.float64)
    kinds = {"c": "complex data", "M": "dates", "m": "time spans", "V": "raw bytes"}
    raise TypeError(
        f"the {name} must hold real numbers, not {kinds.get(array.dtype.kind, 'text')} "
        f"(dtype {array.dtype})"
    )


def is_readable_in_place(array: NDArray[Any]) -> bool:
    """Whether the core takes this array as rows. `view_of` in arrays.cpp accepts all of these."""
    dtype = array.dtype
    # NumPy calls every empty array aligned, wherever it points.
    return dtype.char in "dfeBb" and dtype.isnative and array.flags.aligned and array.size > 0


def as_dense_rows(numbers: NDArray[Any], name: str) -> NDArray[Any]:
    """The result of `as_numbers` in a dtype that the core reads, with any strides."""
    if numbers.dtype.kind == "b":
        # NumPy reads any nonzero byte as True, and Pillow writes 255.
        stored = numbers.view(np.uint8)
        return stored if stored.max(initial=0) <= 1 else np.minimum(stored, 1, order="C")
    if is_readable_in_place(numbers):
        return numbers
    if numbers.dtype.char == "e":
        return numbers.astype(np.float16, "C")
    if np.can_cast(numbers.dtype, np.float32):
        return numbers.astype(np.float32, "C")
    return _to_float64(numbers, name)


def as_contiguous(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """A C-contiguous and aligned array of this dtype. Even an unpickled array can be unaligned."""
    array = np.asarray(array, dtype, "C")
    return array if array.flags.aligned else array.copy()


def as_floats(values: object, name: str) -> Floats:
    """Real numbers of any shape as a contiguous float64 array."""
    if values is None:
        raise TypeError(f"{name} must be a number, but is None")
    numbers = as_numbers(values, name)
    if numbers.itemsize > 8:
        return _to_float64(numbers, name)
    return as_contiguous(numbers, np.float64)


def _to_float64(numbers: NDArray[Any], name: str) -> Floats:
    """A contiguous copy. A long double that would overflow is refused."""
    if numbers.itemsize <= 8:
        return numbers.astype(np.float64, "C")
    with np.errstate(all="ignore"):
        floats = numbers.astype(np.float64, "C")
    overflowed = np.isinf(floats) & np.isfinite(numbers)
    if overflowed.any():
        raise _too_large(name, np.argwhere(overflowed)[0].tolist())
    return floats


def _too_large(name: str, position: Any) -> ValueError:
    where = describe_position(position)
    return ValueError(f"found a number too large for float64 in the {name}{where}")


def _from_objects(array: NDArray[np.object_], name: str) -> Floats:
    """Converts Python objects, which data frames with mixed or nullable columns give.

    None and `pandas.NA` become NaN.
    """
    kinds = set(map(type, array.flat))
    missing = getattr(sys.modules.get("pandas"), "NA", None)
    if missing is not None and type(missing) in kinds:
        values = (None if value is missing else value for value in array.flat)
        array = np.fromiter(values, object, array.size).reshape(array.shape)
        kinds.remove(type(missing))
    if all(map(_may_be_real, kinds)):
        try:
            return array.astype(np.float64, "C")
        except (OverflowError, TypeError, ValueError):
            pass  # The loop below finds the value that is at fault.
    floats = [_object_to_float(value, name, at) for at, value in np.ndenumerate(array)]
    return np.reshape(floats, array.shape)


def _object_to_float(value: Any, name: str, position: tuple[int, ...]) -> float:
    if _may_be_real(type(value)):
        try:
            return np.nan if value is None else float(value)
        except OverflowError:
            raise _too_large(name, position) from None
        except (TypeError, ValueError):
            pass
    hint = "; join its rows with numpy.stack" if isinstance(value, list | np.ndarray) else ""
    raise TypeError(
        f"the {name} must hold real numbers, but found {short_repr(value)} "
        f"({type(value).__name__}){describe_position(position)}{hint}"
    )


def _may_be_real(kind: type) -> bool:
    # NumPy would parse text, and would drop an imaginary part.
    not_real = (str, bytes, np.complexfloating, np.datetime64, np.timedelta64, np.ndarray)
    return kind is type(None) or (hasattr(kind, "__float__") and not issubclass(kind, not_real))


def _refuse_ragged(rows: Any, name: str) -> None:
    lengths = [len(row) if isinstance(row, list | tuple) else np.size(row) for row in rows]
    for number, length in enumerate(lengths):
        if length != lengths[0]:
            raise ValueError(
                f"the rows of the {name} are ragged: row 0 has {lengths[0]} values, "
                f"but row {number} has {length}"
            ) from None


def _with_missing_values_of_rows(
    array: NDArray[Any], rows: Any, kinds: set[type], name: str
) -> NDArray[Any]:
    """Corrects `array`, which is `numpy.asarray(rows)`, if that hid a row's missing values."""
    masked = sys.modules.get("numpy.ma")
    if masked is not None and masked.MaskedArray in kinds:
        _refuse_masked(np.ma.array(rows), name)
    if any(hasattr(kind, "num_chunks") for kind in kinds):
        return np.asarray([with_missing_categories_kept(row) for row in rows])
    return array


def with_masked_as_nan(values: Any) -> Any:
    """Fills the masked values of an array with NaN. Anything else is returned as it is."""
    masked = sys.modules.get("numpy.ma")
    if (
        masked is None
        or not isinstance(values, masked.MaskedArray)
        or values.dtype.kind not in "biuf"
    ):
        return values
    return values.astype(np.promote_types(values.dtype, np.float16)).filled(np.nan)


def _refuse_masked(values: object, name: str) -> None:
    """Raises for a masked value, which NumPy would silently replace by the number beneath it."""
    masked = sys.modules.get("numpy.ma")
    if masked is None or not isinstance(values, masked.MaskedArray) or values.dtype.names:
        return
    if masked.is_masked(values):
        where = describe_position(np.argwhere(masked.getmaskarray(values))[0].tolist())
        raise ValueError(f"found a masked value in the {name}{where}; fill it or drop its row")
