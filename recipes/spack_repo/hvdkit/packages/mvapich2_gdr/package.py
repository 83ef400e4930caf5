import re

from spack.package import Executable, InstallError, find_libraries, provides, requires, version
from spack_repo.builtin.build_systems.generic import Package
from spack_repo.builtin.packages.mpich.package import MpichEnvironmentModifications


class Mvapich2Gdr(MpichEnvironmentModifications, Package):
    """MVAPICH2 with GPUDirect RDMA. It is distributed as binaries only, so this stands for an existing installation."""

    homepage = "https://mvapich.cse.ohio-state.edu/userguide/gdr/"
    has_code = False
    executables = ["^mpiname$"]

    version("2.3.7")

    provides("mpi@:3.1")
    requires("platform=linux", msg="MVAPICH2-GDR exists only for Linux")

    @classmethod
    def determine_version(cls, exe):
        """Plain MVAPICH2 has an mpiname too, and its library gives the same name."""
        match = re.search(r"MVAPICH2-GDR\s+(\d[\w.-]*)", Executable(exe)(output=str, error=str))
        return match.group(1) if match else None

    @property
    def libs(self):
        return find_libraries("libmpi", root=self.prefix, recursive=True)

    def install(self, spec, prefix):
        raise InstallError(
            "MVAPICH2-GDR can't be built. Install its RPM, put its bin folder on PATH, "
            "and run `spack external find --not-buildable mvapich2-gdr`."
        )
