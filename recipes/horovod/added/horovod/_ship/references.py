"""The modules that an object will ask for on a worker: when it is unpickled, and when its code runs."""

import dis
import os
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
from horovod._ship.finder import IMPORTERS


def modules_behind(value: object) -> set[str]:
    """Top-level names. Pickling finds them all, however deep in globals, closures and instances they are."""
    with open(os.devnull, "wb") as nowhere:
        pickler = _Watching(nowhere)
        pickler.names = set()
        pickler.dump(value)
    return {name.partition(".")[0] for name in pickler.names if isinstance(name, str)}


class _Watching(cloudpickle.Pickler):
    names: set[object]

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            self.names.add(value.__name__)
        elif isinstance(value, CodeType):  # of a function from the script or notebook, which is pickled whole
            self.names.update(_imported_by(value))
        elif isinstance(module := getattr(value, "__module__", None), str):
            self.names.add(module)
        if isinstance(value, FunctionType):  # for the relative imports of a script run by `python -m`
            self.names.add(value.__globals__.get("__package__"))
        return super().reducer_override(value)


def _imported_by(code: CodeType) -> set[object]:
    """From bytecode, since a notebook's functions have no source file."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    # Two steps before each import, its level is loaded; a relative one stays inside a package that is known.
    names = {step.argval for at, step in enumerate(steps) if step.opname == "IMPORT_NAME" and not steps[at - 2].argval}
    for at, step in enumerate(steps):
        if isinstance(step.argval, str) and step.argval in IMPORTERS:
            names.update(later.argval for later in steps[at + 1 : at + 4] if later.opname == "LOAD_CONST")
    return names
