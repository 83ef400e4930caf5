"""Make a function's own modules travel with it to the workers.

    horovod.spark.run(ship(train), num_proc=2)

Launchers pickle what a function takes from other modules by name, and trust the workers to have those modules.
"""

import inspect
import sys
from collections.abc import Callable, Iterable
from typing import Any

from horovod._ship.packing import MAX_BYTES, Included, ShipError, TooLargeError, pack
from horovod._ship.parcel import Parcel
from horovod._ship.references import modules_behind

__all__ = ["MAX_BYTES", "ShipError", "TooLargeError", "ship"]


def ship(
    fn: Callable[..., Any],
    include: Included | Iterable[Included] = (),
    *,
    exclude: str | Iterable[str] = (),
    max_bytes: int = MAX_BYTES,
) -> "Shipped":
    """Wrap `fn` with a copy, as they are on disk now, of the local modules and packages that it needs.

    Args:
        fn: What `horovod.run`, `horovod.spark.run`, `RayExecutor` or Ray Train is to call.
        include: What can't be seen from the code: modules, their names, files and folders.
        exclude: Patterns such as "*.ckpt" or "training/data", for files and folders to leave out.
        max_bytes: Past this size, raise `TooLargeError`.
    """
    if not callable(fn):
        raise TypeError(f"ship takes a function, not {type(fn).__name__}: write ship(train), not ship(train()).")
    return Shipped(pack(fn, include, exclude, max_bytes), fn)


class Shipped:
    """Calls and looks like the function. Unpickling it puts the parcel's modules in place first."""

    __slots__ = ("_fn", "_parcel")  # Ray Train copies a function's __dict__, which would be pickled ahead of it

    def __init__(self, parcel: Parcel, fn: Callable[..., Any]) -> None:
        self._parcel, self._fn = parcel, fn

    def __reduce__(self) -> tuple[Any, ...]:
        return Shipped, (self._parcel, self._fn)

    @property
    def files(self) -> list[str]:
        """What travels."""
        return sorted(self._parcel.files)

    @property
    def __name__(self) -> str:
        return getattr(self._fn, "__name__", type(self._fn).__name__)

    @property
    def __signature__(self) -> inspect.Signature:
        """Ray Train passes its config only to a function that takes an argument."""
        return inspect.signature(self._fn)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._parcel.unpack()
        result = self._fn(*args, **kwargs)
        # Ray Train's controller unpickles results on their way to the driver, and has never seen the function.
        if "ray.train" in sys.modules and self._parcel.is_abroad and modules_behind(result) & self._parcel.modules:
            return _Escorted(self._parcel, result)
        return result


class _Escorted:
    """Unpickles as the bare value, after its modules."""

    def __init__(self, parcel: Parcel, value: Any) -> None:
        self._parcel, self._value = parcel, value

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (self._parcel, self._value)


def _arrived(_: Parcel, value: Any) -> Any:
    return value
