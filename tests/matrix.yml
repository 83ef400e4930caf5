# What `scripts/matrix` builds and verifies. Each row has a `stack` of envs/, or the `dependencies` of one of its own;
# `options` for `hvdkit install`; and perhaps `tests` of tests/horovod/ to run against the result. A row with
# `on_aarch64` is built under scripts/emulate-aarch64, for a Python with those packages.

oldest:  # PyPI's PyTorch 2.4 has the old C++ ABI and TensorFlow the new one, so the core is compiled for each
  dependencies: [python=3.10, cmake=3.20, pip: [tensorflow-cpu==2.15.*, torch==2.4.*]]
  options: --gloo --compiler conda-forge=11
  tests: [test_keras.py, test_keras_oracle.py::test_keras2, test_torch.py::test_case]
newest:
  dependencies: [python=3.13, pip: [tensorflow==2.22.*, torch==2.16.*]]
  options: --gloo --compiler conda-forge=15 --mpi packaged-openmpi
  tests: [test_torch.py::test_case]
first-keras-3:  # Keras 3.16 fails with the NumPy 1 that this TensorFlow needs
  dependencies: [python=3.11, pip: [tensorflow-cpu==2.16.*, keras==3.15.*]]
  options: --gloo
  tests: [test_keras.py::test_keras3, test_keras_oracle.py::test_keras3]
between:
  dependencies: [python=3.12, pip: [tensorflow-cpu==2.18.*]]
  options: --mpi mpich
pytorch:
  stack: pytorch
  options: --mpi intelmpi
pytorch-nccl:
  stack: pytorch-cuda12
  options: --cuda-arch 80,90
cuda-13:
  dependencies: [python=3.13, pip: [torch==2.16.*, numpy, nvidia-nccl-cu13]]
  options: --cuda-arch 90
gpudirect:
  stack: tensorflow-cuda12
  options: --gpu mpi --cuda-arch 80 --mpi packaged-openmpi
old-nccl:
  dependencies: [python=3.11, pip: [tensorflow==2.15.*, nvidia-nccl-cu12]]
  options: --cuda-arch 70
aarch64:  # the last PyTorch whose wheel for it has no CUDA, which saves gigabytes
  on_aarch64: [torch==2.10.*, numpy, cloudpickle, cffi]
  options: --mpi openmpi
