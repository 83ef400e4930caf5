"""What a script or notebook imports: the user's own modules, which workers lack, and what isn't installed."""

import json
import re
import shlex
import tempfile
from importlib.util import decode_source
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.probe.run import ask
from hvdkit.record import Record
from hvdkit.resources import RECIPES
from hvdkit.text import whole_words

MAX_BYTES = 100 << 20  # generous, because notebooks contain their plots

_FINDER = RECIPES / "horovod/added/horovod/_ship/finder.py"
_PYTHON_CELL_MAGICS = ("time", "timeit", "capture", "prun", "python")
_TIMED = re.compile(r"(?m)^([ \t]*)%time[ \t]+")
# `%magic`, `!shell`, `x = !shell` and `name?`, each with its continuation lines.
_NOT_PYTHON = re.compile(r"(?m)^([ \t]*)(?:(?:\w+ *= *)?(?:%%?[a-z]|!(?!=))(?:.*\\\n)*.*|\?+[\w.]+|[\w.]+\?+)$")
_SHIP = "from horovod.ship import ship"


class Missing(Record):
    name: str
    place: str  # of its first import
    optional: bool  # every import of it is guarded by try


class Unreadable(Record):
    place: str
    error: str


class Imports(Record):
    script: Path
    python: Path
    local: dict[str, Path]  # each of the user's modules that is imported, directly or not, by its full name
    missing: list[Missing]
    dynamic: list[str]  # the places of imports whose module name is known only at run time
    unreadable: list[Unreadable]

    @property
    def top_level(self) -> dict[str, Path]:
        return {name: path for name, path in self.local.items() if "." not in name}

    @property
    def would_fail(self) -> bool:
        return any(not module.optional for module in self.missing)


def find_imports(script: Path, python: Path) -> Imports:
    """The code is parsed by `python`, since hvdkit's own may not know its syntax."""
    with tempfile.NamedTemporaryFile("w", prefix="hvdkit-") as request:
        print(json.dumps({"script": str(script), "parts": _source_by_place(script)}), file=request, flush=True)
        reply = ask([python, "-B"], "imports", _FINDER, request.name, env=None)
    if not reply.answers:
        end_of_output = whole_words(reply.output, len(reply.output) - 400, len(reply.output))
        raise InputError(f"{python} could not read {script}; it must be Python 3.8 or later: {end_of_output}")
    found = Imports(script=script, python=python, **reply.answers[0])
    if broken := [part for part in found.unreadable if part.place.rpartition(":")[0] == str(script)]:
        raise InputError(f"{broken[0].place}: not valid for {python}: {broken[0].error}")
    first: dict[str, Missing] = {}
    for module in sorted(found.missing, key=lambda module: (module.optional, module.name)):
        first.setdefault(module.name, module)
    return found.model_copy(
        update={
            "local": dict(sorted(found.local.items())),
            "missing": list(first.values()),
            "dynamic": list(dict.fromkeys(found.dynamic)),
            "unreadable": list(dict.fromkeys(found.unreadable)),
        }
    )


def _source_by_place(script: Path) -> dict[str, str]:
    try:
        with script.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{script}: larger than the limit of {MAX_BYTES >> 20} MiB")
        return _cells(script, content) if script.suffix.lower() == ".ipynb" else {str(script): decode_source(content)}
    except OSError as error:
        raise InputError(f"{script}: {error.strerror}") from error
    except (SyntaxError, UnicodeDecodeError) as error:
        raise InputError(f"{script}: not UTF-8 text; save it as UTF-8") from error


def _cells(notebook: Path, content: bytes) -> dict[str, str]:
    try:
        cells = enumerate(json.loads(content)["cells"], 1)
        code = {number: "".join(cell["source"]) for number, cell in cells if cell["cell_type"] == "code"}
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{notebook}: not a Jupyter notebook of format 4") from error
    return {f"{notebook}, cell {number}": _as_python(source) for number, source in code.items()}


def _as_python(cell: str) -> str:
    """The cell without IPython's magics; empty if it is in another language, which Databricks marks with one %."""
    magic = re.match(r"\s*(?:%%(\w+)|%(sql|md|sh|scala|r|fs)\b)", cell)
    if magic and magic[1] not in _PYTHON_CELL_MAGICS:
        return ""
    python = _TIMED.sub(r"\1", cell.replace("\r\n", "\n"))
    return _NOT_PYTHON.sub(lambda line: f"{line[1]}pass" + "\n" * line[0].count("\n"), python)


def cures(found: Imports) -> dict[str, list[str]]:
    """Lines for the user to copy, by launcher; `train` stands for their function. Empty without local modules."""
    paths = list(found.top_level.values())
    if not paths:
        return {}
    shipped = "ship(train, include=[...])" if found.dynamic else "ship(train)"
    extra_folders = dict.fromkeys(str(path.parent) for path in paths if path.parent != found.script.parent)
    spark = [
        f"sc.addPyFile(shutil.make_archive({path.name!r}, 'zip', {str(path.parent)!r}, {path.name!r}))"
        if path.is_dir()
        else f"sc.addPyFile({str(path)!r})"
        for path in paths
    ]
    ray = ["# or Ray's own way:", f"ray.init(runtime_env={{'py_modules': {list(map(str, paths))!r}}})"]
    return {
        "srun, mpirun, horovodrun": [
            "# Every rank reads the files itself: keep them on a file system that all nodes mount.",
            *(
                [f'export PYTHONPATH={shlex.quote(":".join(extra_folders))}"${{PYTHONPATH:+:$PYTHONPATH}}"']
                if extra_folders
                else []
            ),
        ],
        "horovod.run": [_SHIP, f"horovod.run({shipped}, num_proc=2)"],
        "horovod.spark.run": [
            *(_SHIP, f"horovod.spark.run({shipped}, num_proc=2)"),
            *("# or Spark's own way, which can't replace a file once it has been added:", *spark),
        ],
        "RayExecutor": [_SHIP, f"executor.run({shipped})", *ray],
        "Ray Train": [_SHIP, f"TorchTrainer({shipped}, ...)", *ray],
    }
