"""Errors that are shown to the user as a message, never as a traceback."""

from pathlib import Path


class HvdkitError(Exception):
    exit_code = 1


class InputError(HvdkitError):
    """Bad usage or input; nothing has been changed."""

    exit_code = 2


class StepError(HvdkitError):
    """A step of the work failed. `output` is what its program printed, and `log` holds the whole run."""

    def __init__(self, message: str, output: str = "", log: Path | None = None) -> None:
        super().__init__(message)
        self.output = output
        self.log = log
