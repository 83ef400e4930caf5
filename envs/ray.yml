# PyTorch on CPUs, for RayExecutor and Ray Train. Ray must be the release of the cluster that it joins.
name: ray
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pytorch-cpu=2.14
  - numpy
  - pip
  - pip:
      - ray[train]==2.61.*
variables:
  HOROVOD_WITH_GLOO: "1"
  RAY_USAGE_STATS_ENABLED: "0"
