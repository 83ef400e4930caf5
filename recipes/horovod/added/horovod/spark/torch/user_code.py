"""An estimator's model and loss often come from the user's own modules."""

import warnings

import torch
from horovod._ship.packing import TooLargeError, pack
from horovod._ship.parcel import Parcel


def parcel_for(model: torch.nn.Module, *others: object) -> Parcel:
    try:
        return pack(others if isinstance(model, torch.jit.ScriptModule) else (model, others))  # that holds its code
    except TooLargeError as error:  # the workers may well see the same file system
        sizes = str(error).rpartition("\n")[0]
        warnings.warn(f"{sizes}\nNone are sent: the workers need their own copy, as from addPyFile.", stacklevel=2)
        return Parcel.of({})
