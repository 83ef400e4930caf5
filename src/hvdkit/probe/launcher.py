"""What an `mpirun` is. Its name and its folder identify nothing: Debian keeps those of all MPIs in /usr/bin."""

import re
from dataclasses import dataclass
from pathlib import Path

from hvdkit.process import Environ, capture

# Each with the interface that it offers its ranks, as the MPI table names it. Intel's is a Hydra too.
_LAUNCHERS = (
    ("Open MPI", "pmix", r"\((?:Open MPI|OpenRTE)\) (\d[\w.]*)"),
    ("Intel MPI", "pmi2", r"Intel\(R\) MPI Library.*Version (\d[\d.]*)"),
    ("Hydra", "pmi2", r"HYDRA build details:\s+Version:\s+(\S+)"),
)


@dataclass(frozen=True)
class Launcher:
    path: Path
    title: str
    pmi: str | None = None  # None for one that isn't known
    version: str = ""
    failure: str = ""  # its words, if it can't even start

    def __str__(self) -> str:
        return f"{self.title} at {self.path}"


def probe_launcher(path: Path, env: Environ, timeout: float) -> Launcher:
    done = capture([path, "--version"], env, timeout)
    said = (done.stdout + done.stderr).strip()
    for title, pmi, pattern in _LAUNCHERS:
        if match := re.search(pattern, said):
            return Launcher(path, f"{title} {match[1]}", pmi, match[1])
    # Others refuse the option, which is no fault. From 124 up, it hung, or the shell or the loader couldn't start it.
    broken = not 0 <= done.returncode < 124
    return Launcher(path, "an unknown launcher", failure=(said or f"exit code {done.returncode}") if broken else "")
