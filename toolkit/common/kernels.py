"""Loops over single numbers. They start as plain Python, and numba compiles them once a job has proved long.

Loading numba takes 0.4 s and 110 MB, and 2.5 s more the first time. Most jobs need less than that in all.
Both forms give the same result.
"""

import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any, ClassVar

from toolkit.common.memory import bytes_left

_SECONDS_BEFORE_COMPILING = 1.0
_BYTES_TO_COMPILE = 2**29
"""Short of memory, the compiler would end the process."""


class Kernel:
    """Its function takes numbers and named tuples of flat arrays, and calls only built-ins and `bytearray.find`."""

    seconds: ClassVar[float] = 0.0
    """What all kernels together have taken in this process."""

    def __init__(self, function: Callable[..., int]) -> None:
        self._function = function

    def bind(self, *tables: Any) -> "Call":
        """`tables` are the function's first arguments."""
        if Kernel.seconds >= _SECONDS_BEFORE_COMPILING and (compiled := _compiled(self._function)):
            return Call(compiled, tables, is_compiled=True)
        # Memory views read and write single numbers several times faster than their arrays.
        views = tuple(table._make([getattr(each, "data", each) for each in table]) for table in tables)
        return Call(self._function, views, is_compiled=False)


class Call:
    def __init__(self, function: Callable[..., int], tables: tuple[Any, ...], *, is_compiled: bool) -> None:
        self._function, self._tables, self.is_compiled = function, tables, is_compiled

    def __call__(self, *arguments: Any) -> int:
        start = time.perf_counter()
        result = self._function(*self._tables, *arguments)
        Kernel.seconds += time.perf_counter() - start
        return result


@cache
def _compiled(function: Callable[..., int]) -> Callable[..., int] | None:
    if bytes_left() < _BYTES_TO_COMPILE:
        return None
    njit = _njit()
    try:
        compiled: Callable[..., int] = njit(function, cache=True)
    except RuntimeError:  # no folder can be written to
        compiled = njit(function)
    return compiled


@cache
def _njit() -> Any:
    import numba
    from numba.extending import overload_method

    overload_method(numba.types.ByteArray, "find")(lambda values, value, start, end: _find)
    return partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True)


def _find(values, value, start, end):  # type: ignore[no-untyped-def]
    """numba has none of its own, and refuses one with annotations."""
    while start < end and values[start] != value:
        start += 1
    return start if start < end else -1
