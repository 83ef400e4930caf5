from spack.package import license
from spack_repo.hvdkit.nccl_wheel import NcclWheel, versions_for_this_processor

CHECKSUMS = {
    "2.32.7": {
        "x86_64": "bd5afed3ab97da24cfa7986abf061f84cb651f507d6b46ab12a0518f45cf5a4b",
        "aarch64": "814a4256857807a5031ef4929a02af8201ec9747ad2650f0ab09dc6852f719a9",
    },
    "2.30.7": {
        "x86_64": "8ce1b8213f61f2bfac132e6df890af6450b77cbd140c6ce4e98cb0c2d8e678c9",
        "aarch64": "03ecd776fd1d58fd2c9a0a687dcf8db9ecd0057382dba646fa3d65786d4a9ea1",
    },
}


class PyNvidiaNcclCu12(NcclWheel):
    """NVIDIA's binary NCCL for CUDA 12: the one that the frameworks' wheels load."""

    pypi = "nvidia-nccl-cu12/nvidia_nccl_cu12-2.32.7-py3-none-manylinux_2_27_x86_64.whl"

    license("BSD-3-Clause")
    versions_for_this_processor(CHECKSUMS)
