# TensorFlow on NVIDIA GPUs. Horovod links the NCCL wheel that TensorFlow itself loads.
name: tensorflow-cuda12
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pip
  - pip:
      - tensorflow[and-cuda]==2.22.*
      - tf-keras==2.22.*
      - nvidia-nccl-cu12
