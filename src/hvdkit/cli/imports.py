import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from hvdkit.cli import options
from hvdkit.cli.output import show, show_json, show_table

if TYPE_CHECKING:
    from hvdkit.diagnose.imports import Imports


def imports(
    script: Annotated[Path, Argument(metavar="SCRIPT", help="A Python script or a Jupyter notebook. It isn't run.")],
    python: Annotated[Path, Option(metavar="PATH", help="The workers' Python, or its environment.")] = Path("python3"),
    json: options.Json = False,
) -> None:
    """List the local modules that Spark or Ray workers will need.

    It says how to get them there, and exits with 1 if the script imports something that is neither local nor installed.

    \b
    Examples:
      hvdkit imports train.py
      hvdkit imports notebook.ipynb --python ~/envs/spark
    """
    from hvdkit.diagnose.imports import cures, find_imports
    from hvdkit.site.values import absolute

    found = find_imports(absolute(script), options.interpreter(python))
    if json:
        show_json(found.model_dump() | {"cures": cures(found)})
    else:
        _describe(found)
        for launcher, lines in cures(found).items():
            show("\n  ".join([f"\nWith {launcher}:", *lines]))
    raise Exit(1 if found.would_fail else 0)


def _describe(found: "Imports") -> None:
    def relative(place: object) -> str:
        return str(place).removeprefix(os.getcwd() + os.sep)

    show("Local modules, which workers lack unless they see the same files:" if found.local else "No local modules.")
    show_table([(name, relative(path)) for name, path in found.local.items()], "  ")
    show(f"\nMissing from {found.python}:" if found.missing else f"\nNothing is missing from {found.python}.")
    show_table([(one.name, relative(one.place), "optional" if one.optional else "") for one in found.missing], "  ")
    if found.would_fail:
        show("Install these on the driver and every worker. If one is your own, put its folder on PYTHONPATH.")
    if found.dynamic:
        heading = "\nImports whose name is computed at run time. List those modules in ship(..., include=[...]):"
        show("\n  ".join([heading, *map(relative, found.dynamic)]))
    if found.unreadable:
        show("\nNot valid Python, so not searched for imports:")
        show_table([(relative(part.place), part.error) for part in found.unreadable], "  ")
