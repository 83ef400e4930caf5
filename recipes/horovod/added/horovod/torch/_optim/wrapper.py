"""Makes the distributed twin of an optimizer: an object of a subclass, with the same state, groups and hooks.

The methods share the optimizer's namespace, so a name that its own code might use starts with `_hvd_`.
"""

from __future__ import annotations

import functools
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import torch
from horovod.torch.mpi_ops import Adasum, Sum, global_process_set, size
from torch.optim import Optimizer

from . import joining  # noqa: F401 (it listens for join())
from .adasum import Combiner
from .internals import not_compiled
from .reducer import Reducer, State
from .settings import Settings, checked_names, find_duplicates, parameters_of

SYNCHRONIZED_TWICE = (
    "optimizer.step() called without optimizer.skip_synchronize() context after optimizer.synchronize(). This can "
    "cause training slowdown. You may want to consider using optimizer.skip_synchronize() context if you use "
    "optimizer.synchronize() in your code."
)
# `step` is there once a learning-rate scheduler has replaced it with one that is bound to that very object.
NOT_HANDED_ON = ("step", "_hvd", "_hvd_original")


def _setting(name: str) -> property:
    return property(
        lambda self: getattr(self._hvd.settings, name), lambda self, value: setattr(self._hvd.settings, name, value)
    )


class Common:
    _plain_class: type[Optimizer]

    backward_passes_per_step = _setting("backward_passes_per_step")
    op = _setting("op")
    gradient_predivide_factor = _setting("gradient_predivide_factor")
    sparse_as_dense = _setting("sparse_as_dense")
    process_set = _setting("process_set")
    find_duplicates = staticmethod(find_duplicates)

    def set_backward_passes_per_step(self, passes: int) -> None:
        self.backward_passes_per_step = passes


class Reducing(Common):
    """For every op but Adasum."""

    _hvd: Reducer
    _hvd_class = Reducer

    @not_compiled
    def add_param_group(self, *args: Any, **kwargs: Any) -> Any:
        result = self._plain_class.add_param_group(self, *args, **kwargs)
        self._hvd.follow()
        return result

    @not_compiled
    def zero_grad(self, *args: Any, **kwargs: Any) -> Any:
        self._hvd.follow()
        self._hvd.before_zero_grad()
        return self._plain_class.zero_grad(self, *args, **kwargs)

    @not_compiled
    def synchronize(self) -> None:
        """Reduces the gradients, unless backward() already has."""
        self._hvd.follow()
        self._hvd.make_reduced(accept_changes=True)
        self._hvd.state = State.SYNCHRONIZED

    def skip_synchronize(self) -> Any:
        """Inside, step() applies the gradients as they are, and backward() leaves them this rank's own."""
        return _pausing(self._hvd, True)

    def _hvd_before_overflow_check(self) -> None:
        if not self._hvd.is_paused and self._hvd.state is not State.SYNCHRONIZED:
            self._hvd.make_reduced()

    def _hvd_step(self, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = self._hvd_before_step(args, kwargs)
        result = self._plain_class.step(self, *args, **kwargs)  # which torch.compile can trace
        self._hvd_after_step()
        return result

    @not_compiled
    def _hvd_before_step(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        self._hvd.follow()
        if args and callable(args[0]):
            args = (functools.partial(self._hvd_evaluate, args[0]), *args[1:])
        elif kwargs.get("closure") is not None:
            kwargs = {**kwargs, "closure": functools.partial(self._hvd_evaluate, kwargs["closure"])}
        elif not self._hvd.is_paused:
            if self._hvd.state is State.SYNCHRONIZED:
                warnings.warn(SYNCHRONIZED_TWICE, stacklevel=2)
            self._hvd.make_reduced()
            return args, kwargs
        if not self._hvd.is_paused and self._hvd.is_unfinished():
            self._hvd.make_reduced()  # some optimizers read the gradients before they call the closure
            self._hvd.state = State.IDLE  # whose round a rank with no backward pass must come to as well
        return args, kwargs

    @not_compiled
    def _hvd_after_step(self) -> None:
        self._hvd.after_step()

    def _hvd_evaluate(self, closure: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        # Lightning steps inside skip_synchronize(), with a closure that calls backward() and synchronize().
        with _pausing(self._hvd, False):
            return self._hvd_after_closure(closure(*args, **kwargs))

    @not_compiled
    def _hvd_after_closure(self, loss: Any) -> Any:
        self._hvd.follow()
        if self._hvd.state is not State.SYNCHRONIZED:
            self._hvd.make_reduced()
        self._hvd.state = State.REDUCED
        # Of PyTorch's own optimizers, only L-BFGS does more with the loss than return it.
        reads_loss = isinstance(self, torch.optim.LBFGS) or not self._plain_class.__module__.startswith("torch.optim.")
        return _loss_of_all_ranks(loss, self._hvd) if reads_loss and self._hvd.settings.has_peers() else loss


class Combining(Common):
    """For Adasum."""

    _hvd: Combiner
    _hvd_class = Combiner

    def synchronize(self) -> None:
        """Gradients stay each rank's own."""

    def skip_synchronize(self) -> NoReturn:
        raise AssertionError("Skipping synchronization is not supported when using Adasum optimizer.")

    def _hvd_before_overflow_check(self) -> None:
        self._hvd.share_overflow()

    def _hvd_step(self, *args: Any, **kwargs: Any) -> Any:
        return self._hvd.step(lambda: self._plain_class.step(self, *args, **kwargs))


@contextmanager
def _pausing(reducer: Reducer, is_paused: bool) -> Iterator[None]:
    before, reducer.is_paused = reducer.is_paused, is_paused
    try:
        yield
    finally:
        reducer.is_paused = before


def _loss_of_all_ranks(loss: Any, reducer: Reducer) -> Any:
    """Every rank takes part, even one whose closure returned something other than a number."""
    is_tensor = isinstance(loss, torch.Tensor) and loss.numel() == 1
    is_number = is_tensor or isinstance(loss, (int, float))
    own = float(loss.detach() if is_tensor else loss) if is_number else 0.0
    (total,) = reducer.meeting.peers.sum("loss", [own], torch.float64)
    combined = total if reducer.settings.op == Sum else total / reducer.settings.process_set.size()
    if not is_tensor:
        return combined if is_number else loss
    with torch.enable_grad():
        result = loss.clone()  # keeps the graph, for optimizers that call backward() themselves
    result.detach().fill_(combined)
    return result


@functools.cache
def _prepare_grad_scaler() -> None:
    """All ranks must skip the same steps, so it may look for overflows only in what they share. It offers no hook."""

    @not_compiled
    def prepare(scaler: torch.amp.GradScaler, optimizer: Any) -> None:
        optimizer._hvd.scaler = weakref.ref(scaler)
        optimizer._hvd.note_use()  # even a step that is skipped changes the scale
        optimizer._hvd.follow()
        optimizer._hvd_before_overflow_check()

    def preparing(method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def prepared(scaler: torch.amp.GradScaler, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
            if scaler.is_enabled() and hasattr(type(optimizer), "_hvd_class"):
                prepare(scaler, optimizer)
            return method(scaler, optimizer, *args, **kwargs)

        return prepared

    torch.amp.GradScaler.unscale_ = preparing(torch.amp.GradScaler.unscale_)
    torch.amp.GradScaler.step = preparing(torch.amp.GradScaler.step)


def wrap(optimizer: Optimizer, named_parameters: Iterable[Any] | None, settings: Settings) -> Optimizer:
    methods = Combining if size() > 1 and settings.op == Adasum else Reducing
    if methods is Combining and settings.process_set != global_process_set:
        raise NotImplementedError("Adasum does not support non-global process sets yet.")
    wrapped = _distribute(optimizer, methods, checked_names(optimizer, named_parameters), settings, is_copy=False)
    _keep_together(optimizer, wrapped)
    return wrapped


def _recast(optimizer: Optimizer, new_class: type[Optimizer]) -> Optimizer:
    """Skips __init__, whose arguments are unknown and which would drop the state."""
    twin = object.__new__(new_class)
    vars(twin).update((name, value) for name, value in vars(optimizer).items() if name not in NOT_HANDED_ON)
    return twin


def _distribute(
    optimizer: Optimizer, methods: type, names: dict[torch.Tensor, str], settings: Settings, is_copy: bool
) -> Optimizer:
    _prepare_grad_scaler()
    plain_class: Any = getattr(optimizer, "_plain_class", type(optimizer))
    wrapped = _recast(optimizer, _subclass(plain_class, methods))
    wrapped._hvd, wrapped._hvd_original = wrapped._hvd_class(wrapped, names, settings, is_copy), lambda: None
    wrapped._hvd.follow()
    return wrapped


def _keep_together(original: Optimizer, wrapped: Optimizer) -> None:
    """A scheduler may hold the original, and load_state_dict replaces the state and groups that the two share."""
    references = weakref.ref(original), weakref.ref(wrapped)
    wrapped._hvd_original = references[0]

    def share(loaded: Optimizer) -> None:
        for optimizer in (reference() for reference in references):
            if optimizer is not None:
                vars(optimizer).update(state=loaded.state, param_groups=loaded.param_groups)

    if hasattr(original, "_optimizer_load_state_dict_post_hooks"):  # some optimizers never call Optimizer.__init__
        original.register_load_state_dict_post_hook(share, prepend=True)


def _pickle(self: Any, protocol: int) -> tuple[Any, ...]:
    names = {each: self._hvd.names[each] for each in parameters_of(self) if each in self._hvd.names}
    return _distribute, (_recast(self, self._plain_class), self._hvd_methods, names, self._hvd.settings, True)


@functools.cache
def _subclass(plain_class: type[Optimizer], methods: type) -> type[Optimizer]:
    """The methods are copied in, not inherited, so that super(type(optimizer), optimizer) is the plain optimizer."""

    @functools.wraps(plain_class.step, updated=())  # GradScaler reads the signature
    def step(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (original := self._hvd_original()) is not None:
            original._opt_called = True  # or its scheduler warns that it never steps
        return self._hvd_step(*args, **kwargs)

    vars(step)["hooked"] = True  # the plain step runs the step hooks; this keeps PyTorch from adding them again
    members = {name: member for name, member in {**vars(Common), **vars(methods)}.items() if not name.startswith("__")}
    members.update(step=step, __reduce_ex__=_pickle, _plain_class=plain_class, _hvd_methods=methods)
    return type(plain_class.__name__, (plain_class,), {**members, "__module__": "horovod.torch.optimizer"})
