"""Calls `recipes/horovod_variables.py`, the one source of Horovod's variables, which all routes share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from hvdkit.resources import load_from_recipes
from hvdkit.settings import Setting, assign, prepend
from hvdkit.site.mpi import Mpi

if TYPE_CHECKING:
    from recipes import horovod_variables as horovod_variables
else:
    horovod_variables = load_from_recipes("horovod_variables")


def describe_mpi(mpi: Mpi) -> horovod_variables.Mpi:
    return horovod_variables.Mpi(
        mpi.family, mpi.row.model_dump(), str(mpi.prefix), str(mpi.wrapper), mpi.folders, mpi.version
    )


def as_settings(variables: Iterable[horovod_variables.Variable]) -> list[Setting]:
    return [(prepend if each.prepend else assign)(each.name, each.value, each.why) for each in variables]
