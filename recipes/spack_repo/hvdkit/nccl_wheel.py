"""What the packages of NVIDIA's NCCL wheels share."""

import os
import platform

from spack.package import HeaderList, LibraryList, requires, version
from spack_repo.builtin.build_systems.python import PythonPackage

# Each release's manylinux tag.
TAGS = {"2.32.7": "2_27", "2.30.7": "2_18"}


def versions_for_this_processor(checksums):
    for release, wheels in checksums.items():
        if platform.machine() in wheels:
            version(release, sha256=wheels[platform.machine()], expand=False)


class NcclWheel(PythonPackage):
    homepage = "https://developer.nvidia.com/nccl"
    import_modules = []

    requires("platform=linux", msg="NCCL exists only for Linux")

    def url_for_version(self, version):
        folder, wheel = os.path.split(self.url.replace("/source/", "/py3/"))
        tag = TAGS.get(str(version), TAGS["2.32.7"])
        return f"{folder}/{wheel.partition('-')[0]}-{version}-py3-none-manylinux_{tag}_{platform.machine()}.whl"

    @property
    def root(self):
        """Laid out like an NCCL installation, but without a libnccl.so."""
        return os.path.join(self.prefix, self.python_spec.package.platlib, "nvidia", "nccl")

    @property
    def headers(self):
        return HeaderList([os.path.join(self.root, "include", "nccl.h")])

    @property
    def libs(self):
        return LibraryList([os.path.join(self.root, "lib", "libnccl.so.2")])
