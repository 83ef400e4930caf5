from spack.package import license
from spack_repo.hvdkit.nccl_wheel import NcclWheel, versions_for_this_processor

CHECKSUMS = {
    "2.32.7": {
        "x86_64": "aeb74cd018c1825f5bd5a7c3420a288c648001368b85ac3c5569aa4e7658d4ca",
        "aarch64": "b0635c3c752847f063926726e872d6282ad7c2058ea725e53a482f1088155a28",
    },
    "2.30.7": {
        "x86_64": "cefa7fdb9710efd0f39c5f1be1d61ff6fc9a996c451265bd7fbdcf9455ed4b50",
        "aarch64": "ca786ffa5a647c75d4d1f5cc72a6c4f537947e2ba8823d7c8aaf768e7a7b9f77",
    },
}


class PyNvidiaNcclCu13(NcclWheel):
    """NVIDIA's binary NCCL for CUDA 13: the one that the frameworks' wheels load."""

    pypi = "nvidia-nccl-cu13/nvidia_nccl_cu13-2.32.7-py3-none-manylinux_2_27_x86_64.whl"

    license("BSD-3-Clause")
    versions_for_this_processor(CHECKSUMS)
