import os
import platform

from spack.package import HeaderList, LibraryList, license, requires, version
from spack_repo.builtin.build_systems.python import PythonPackage

# Each release's manylinux tag, and its wheels' checksums.
WHEELS = {
    "2.32.7": {
        "tag": "2_27",
        "x86_64": "bd5afed3ab97da24cfa7986abf061f84cb651f507d6b46ab12a0518f45cf5a4b",
        "aarch64": "814a4256857807a5031ef4929a02af8201ec9747ad2650f0ab09dc6852f719a9",
    },
    "2.30.7": {
        "tag": "2_18",
        "x86_64": "8ce1b8213f61f2bfac132e6df890af6450b77cbd140c6ce4e98cb0c2d8e678c9",
        "aarch64": "03ecd776fd1d58fd2c9a0a687dcf8db9ecd0057382dba646fa3d65786d4a9ea1",
    },
}


class PyNvidiaNcclCu12(PythonPackage):
    """NVIDIA's binary NCCL for CUDA 12: the one that the wheels of TensorFlow and PyTorch load."""

    homepage = "https://developer.nvidia.com/nccl"
    pypi = "nvidia-nccl-cu12/nvidia_nccl_cu12-2.32.7-py3-none-manylinux_2_27_x86_64.whl"
    import_modules = []

    license("BSD-3-Clause")
    for release, wheels in WHEELS.items():
        if platform.machine() in wheels:
            version(release, sha256=wheels[platform.machine()], expand=False)

    requires("platform=linux", msg="NCCL exists only for Linux")

    def url_for_version(self, version):
        folder = os.path.dirname(self.url).replace("/source/", "/py3/")
        tag = WHEELS.get(str(version), WHEELS["2.32.7"])["tag"]
        return f"{folder}/nvidia_nccl_cu12-{version}-py3-none-manylinux_{tag}_{platform.machine()}.whl"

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
