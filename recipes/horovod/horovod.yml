# The Horovod that every install route builds. Beside this file, `added/` is copied into the unpacked archive and
# then the patches are applied in the order of `patches/series`.
version: 0.28.1
sha256: 92a43f5a94c43907a56805bad15f19700c62ffc83b7ca483f9e104e229f67ef0  # the PyPI source archive
requirements: [cloudpickle, psutil, pyyaml, packaging, cffi, pycparser]

# What hvdkit's commands may ask of this Horovod, and can't of every earlier one. Each build's manifest records it.
abilities: [profile]

# The code in the archive's third_party/, for the bill of materials. A project with no version in its files has the
# commit of Horovod's submodule.
bundled:
  boost: {version: 1.69.0, license: BSL-1.0, purl: "pkg:generic/boost@1.69.0"}
  eigen: {version: 3.4.0, license: MPL-2.0, purl: "pkg:generic/eigen@3.4.0"}
  flatbuffers: {version: 2.0.0, license: Apache-2.0, purl: "pkg:github/google/flatbuffers@a9a295fecf3f"}
  gloo: {version: 0.5.0, license: BSD-3-Clause, purl: "pkg:github/facebookincubator/gloo@d96897b339a0", only_with_gloo: true}
  HTTPRequest: {version: 4ce14c28b5cf, license: BSD, purl: "pkg:github/elnormous/httprequest@4ce14c28b5cf", only_with_gloo: true}
  LBFGSpp: {version: 80926584fc8e, license: MIT, purl: "pkg:github/yixuan/lbfgspp@80926584fc8e"}

# Oldest and newest tested. An older version is refused; a newer one is tried, with a warning.
supported:
  python: ["3.10", "3.13"]
  tensorflow: ["2.15", "2.22"]
  pytorch: ["2.4", "2.16"]
  gcc: ["11", "15"]

# The oldest GCC that can compile a framework's headers, from that framework version on. PyTorch's own builds
# ask for 11.3 since they moved to C++20.
oldest_gcc:
  tensorflow: {"2.15": "9"}
  pytorch: {"2.4": "9", "2.12": "11.3"}

# From each version of a framework on: the newest Python that PyPI has its wheels for, and the CUDA of those wheels.
newest_python:
  tensorflow: {"2.15": "3.11", "2.16": "3.12", "2.20": "3.13"}
  pytorch: {"2.4": "3.12", "2.5": "3.13"}
cuda_on_pypi:  # by processor; a version with no row has no CUDA there
  x86_64: {tensorflow: {"2.15": "12"}, pytorch: {"2.4": "12", "2.11": "13"}}
  aarch64: {pytorch: {"2.11": "13"}}
nccl_on_pypi:  # the oldest that the wheels accept
  tensorflow: {"2.15": "2.16", "2.16": "2.19", "2.18": "2.21", "2.19": "2.23", "2.20": "2.25", "2.21": "2.27", "2.22": "2.30"}
  pytorch: {"2.4": "2.20", "2.5": "2.21", "2.7": "2.26", "2.8": "2.27", "2.11": "2.28", "2.13": "2.29", "2.14": "2.30", "2.16": "2.32"}

# Releases that a framework can't be imported with, though its own requirements allow them. Stacks get an earlier one.
breaking_releases:
  - {package: numpy, since: "2.6", framework: tensorflow, up_to: "2.22"}

# From each CUDA release on: the newest GCC that nvcc takes, the oldest driver, and the GPU architectures.
cuda:
  "11.8": {gcc: "11", driver: "450.80", architectures: [35, 90]}
  "12.0": {gcc: "12", driver: "525.60", architectures: [50, 90]}
  "12.4": {gcc: "13", driver: "525.60", architectures: [50, 90]}
  "12.8": {gcc: "14", driver: "525.60", architectures: [50, 120]}
  "12.9": {gcc: "14", driver: "525.60", architectures: [50, 121]}
  "13.0": {gcc: "15", driver: "580", architectures: [75, 121]}
