"""The files that every install route shares, in the `recipes/` folder above this repository."""

import runpy
from pathlib import Path
from types import SimpleNamespace

RECIPES = Path(__file__).resolve().parents[2]
MPI_TABLE = RECIPES / "mpis.yml"
HOROVOD = RECIPES / "horovod" / "horovod.yml"

variables = SimpleNamespace(**runpy.run_path(str(RECIPES / "horovod_variables.py")))
changes = SimpleNamespace(**runpy.run_path(str(RECIPES / "horovod_series.py")))
