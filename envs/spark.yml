# PyTorch on CPUs, for horovod.spark.run and TorchEstimator. pyspark must be the release of the cluster that it joins.
name: spark
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pytorch-cpu=2.14
  - numpy
  - openjdk=21
  - pip
  - pip:
      - pyspark[sql]==4.3.*
      - fsspec
      - tensorboard  # for the logs of TorchEstimator
variables:
  HOROVOD_WITH_GLOO: "1"
