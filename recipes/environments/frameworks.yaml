# The frameworks come from an existing Python environment, so that nobody compiles TensorFlow with Bazel.
# Change the prefix and the versions to yours (`pip list`), and cuda_arch to that of your spec.
# Spack builds any package that you delete here.
packages:
  python:
    buildable: false
    externals: [{spec: python@3.13.9, prefix: &env /sw/envs/tensorflow}]
  py-tensorflow:
    buildable: false
    externals: [{spec: py-tensorflow@2.22.0 +cuda cuda_arch=80 ^python@3.13.9, prefix: *env}]
  py-keras:
    buildable: false
    externals: [{spec: py-keras@3.12.0 backend=tensorflow ^python@3.13.9, prefix: *env}]
  py-nvidia-nccl-cu12:
    buildable: false
    externals: [{spec: py-nvidia-nccl-cu12@2.32.7 ^python@3.13.9, prefix: *env}]
  py-cloudpickle:
    buildable: false
    externals: [{spec: py-cloudpickle@3.1.2 ^python@3.13.9, prefix: *env}]
  py-psutil:
    buildable: false
    externals: [{spec: py-psutil@7.1.3 ^python@3.13.9, prefix: *env}]
  py-pyyaml:
    buildable: false
    externals: [{spec: py-pyyaml@6.0.3 ^python@3.13.9, prefix: *env}]
  py-packaging:
    buildable: false
    externals: [{spec: py-packaging@25.0 ^python@3.13.9, prefix: *env}]
  py-cffi:
    buildable: false
    externals: [{spec: py-cffi@2.0.0 ^python@3.13.9, prefix: *env}]
  py-pycparser:
    buildable: false
    externals: [{spec: py-pycparser@2.23 ^python@3.13.9, prefix: *env}]
  py-pip:
    buildable: false
    externals: [{spec: py-pip@25.3 ^python@3.13.9, prefix: *env}]
  py-setuptools:
    buildable: false
    externals: [{spec: py-setuptools@80.9.0 ^python@3.13.9, prefix: *env}]
  py-wheel:
    buildable: false
    externals: [{spec: py-wheel@0.45.1 ^python@3.13.9, prefix: *env}]
