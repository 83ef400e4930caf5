"""Where each framework keeps its libraries, and where Horovod keeps its extension for it."""

import re
from dataclasses import dataclass

from hvdkit.probe.interpreter import FRAMEWORKS as DISTRIBUTIONS
from hvdkit.probe.interpreter import Installation


@dataclass(frozen=True)
class Framework:
    name: str  # in Horovod's metadata.json and its build variables
    title: str
    package: str
    extension: str  # the file name of Horovod's extension, without Python's suffix
    libraries: tuple[str, ...]  # the shared libraries that importing it loads, in order
    core: str  # the library that shows its C++ ABI
    namespace: str  # the mangled C++ namespace of that library's symbols

    def version_in(self, python: Installation) -> str | None:
        """The framework's `__version__`, which is what Horovod's build records."""
        folder = python.packages[self.package]
        if (file := folder / "version.py").is_file():
            assigned = re.search(r"(?m)^__version__ = ['\"](.+)['\"]", file.read_text(errors="replace"))
            if assigned:
                return assigned[1]
        names = DISTRIBUTIONS.get(self.name, (self.package,))
        beside = (python.distributions[name] for name in names if name in python.distributions)
        return next((found.version for found in beside if found.folder == folder.parent), None)


FRAMEWORKS = (
    Framework(
        name="tensorflow",
        title="TensorFlow",
        package="tensorflow",
        extension="mpi_lib",
        # 1.15 and 2.0 keep their libraries in tensorflow_core.
        libraries=("python/_pywrap_tensorflow_internal.so", "../tensorflow_core/python/_pywrap_tensorflow_internal.so"),
        core="libtensorflow_framework.so",
        namespace="10tensorflow",
    ),
    Framework(
        name="pytorch",
        title="PyTorch",
        package="torch",
        extension="mpi_lib_v2",
        libraries=("lib/libtorch_global_deps.so", "_C.*so"),
        core="libc10.so",
        namespace="3c10",
    ),
    Framework(
        name="mxnet",
        title="MXNet",
        package="mxnet",
        extension="mpi_lib",
        libraries=("libmxnet.so",),
        core="libmxnet.so",
        namespace="5mxnet",
    ),
)
