"""The facts about one installed Horovod, gathered without importing a framework."""

import contextlib
import json
import shlex
import shutil
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from hvdkit.diagnose.doctor.frameworks import FRAMEWORKS, Framework
from hvdkit.diagnose.doctor.mpi_library import MPI_NAME, MpiLibrary, ask_mpi
from hvdkit.diagnose.doctor.shell import Shell
from hvdkit.probe.elf import Links, links, section
from hvdkit.probe.interpreter import Installation
from hvdkit.probe.launcher import Launcher, probe_launcher
from hvdkit.probe.loader import Trace, trace
from hvdkit.probe.symbols import undefined_symbols
from hvdkit.probe.toolchain import Gpus, probe_gpus
from hvdkit.site.mpi import with_library_path

PACKAGES = ["horovod", "keras", "tf_keras", "mpi4py", *(framework.package for framework in FRAMEWORKS)]

# For each feature, a piece of a symbol name that only an extension with that feature needs or exports.
_FEATURES = {
    "mpi": b"MPI_Init_thread",
    "gloo": b"11GlooContext",
    "nccl": b"11NCCLContext",
    "ccl": b"10CCLContext",
}


@dataclass(frozen=True)
class Extension:
    framework: Framework
    path: Path
    links: Links
    symbols: bytes
    trace: Trace
    program: Path  # the interpreter's executable, which defines Python's symbols

    @property
    def title(self) -> str:
        return f"the {self.framework.title} extension"

    @cached_property
    def features(self) -> list[str]:
        named = [name for name, sign in _FEATURES.items() if sign in self.symbols]
        return [*named, "cuda"] if self.symbols and section(self.path, ".nv_fatbin") else named

    @property
    def mpis(self) -> list[Path]:
        """The MPI libraries that load with the extension. If there are several, the first receives all MPI calls."""
        return [path for path in self.trace.loaded if MPI_NAME.match(path.name)] if "mpi" in self.features else []

    @cached_property
    def undefined(self) -> list[str]:
        """The symbols that no loaded library defines. Empty if a library is missing or damaged, which explains them."""
        if self.trace.failure or self.trace.missing:
            return []
        return undefined_symbols(self.path, [*self.trace.loaded, self.program])

    @property
    def loads(self) -> bool:
        return not (self.trace.failure or self.trace.missing or self.trace.too_old or self.undefined)


@dataclass(frozen=True)
class InstalledHorovod:
    python: Installation
    shell: Shell
    timeout: float  # in seconds, for each probe
    _mpis: dict[Path, MpiLibrary] = field(default_factory=dict)

    @cached_property
    def env(self) -> dict[str, str]:
        return {**self.shell.env, **self.python.loader_variables}

    @property
    def package_folder(self) -> Path:
        return self.python.packages["horovod"]

    @cached_property
    def built_for(self) -> dict[str, str]:
        """The version of each framework that Horovod was built for. Old releases of Horovod recorded none."""
        with contextlib.suppress(OSError, ValueError, AttributeError):
            recorded = json.loads((self.package_folder / "metadata.json").read_bytes())
            return {name: str(version) for name, version in recorded.items()}
        return {}

    @property
    def frameworks(self) -> list[Framework]:
        return [framework for framework in FRAMEWORKS if framework.package in self.python.packages]

    def extension_path(self, framework: Framework) -> Path:
        return (self.package_folder / framework.package).resolve() / (
            framework.extension + self.python.extension_suffix
        )

    @cached_property
    def extensions(self) -> list[Extension]:
        """The extensions that exist for the installed frameworks."""
        present = [framework for framework in self.frameworks if self.extension_path(framework).is_file()]
        return [self._extension(framework) for framework in present]

    def _extension(self, framework: Framework) -> Extension:
        path, folder = self.extension_path(framework), self.python.packages[framework.package]
        try:
            linked, symbols = links(path), bytes(section(path, ".dynstr"))
        except OSError as error:
            linked, symbols, traced = Links([], []), b"", Trace([], [], [], str(error))
        else:
            own = [file for pattern in framework.libraries for file in sorted(folder.glob(pattern))]
            # The frameworks load NVIDIA's wheels themselves when the dynamic loader doesn't find those libraries.
            wheels = sorted(folder.parent.glob("nvidia/*/lib/lib*.so.*"))
            traced = trace(self.python, [*own, path], self.timeout, wheels)
        return Extension(framework, path, linked, symbols, traced, self.python.program)

    def mpi_at(self, library: Path) -> MpiLibrary:
        path = library.resolve()
        if path not in self._mpis:
            self._mpis[path] = ask_mpi(self.python.path, library, self.env, self.timeout)
            if self._mpis[path].failure:
                # In the real process, an extension's RPATH is also searched for the libraries that its MPI needs.
                folders = [str(folder) for extension in self.extensions for folder in extension.links.folders]
                self._mpis[path] = ask_mpi(
                    self.python.path, library, with_library_path(self.env, folders), self.timeout
                )
        return self._mpis[path]

    def mpi_of(self, extension: Extension) -> MpiLibrary | None:
        return self.mpi_at(extension.mpis[0]) if extension.mpis else None

    @cached_property
    def launcher(self) -> Launcher | None:
        """The mpirun or mpiexec on PATH."""
        path = self.env.get("PATH")
        found = shutil.which("mpirun", path=path) or shutil.which("mpiexec", path=path)
        return probe_launcher(Path(found), self.env, self.timeout) if found else None

    @cached_property
    def gpus(self) -> Gpus:
        return probe_gpus()

    @property
    def pip(self) -> str:
        return f"{shlex.quote(str(self.python.path))} -m pip"
