# PyTorch on CPUs. It comes from conda-forge because PyPI's build brings gigabytes of CUDA libraries.
name: pytorch
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pytorch-cpu=2.14
  - numpy
  - pip
