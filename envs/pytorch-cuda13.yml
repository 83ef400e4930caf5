# PyTorch on NVIDIA GPUs with driver 580 or later. It is the only one of these stacks that has CUDA on aarch64, as on
# Grace Hopper. The release is the newest that has a torchvision.
name: pytorch-cuda13
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pip
  - pip:
      - torch==2.14.*
      - torchvision==0.29.*
      - numpy
      - nvidia-nccl-cu13
