# tests/full.yml with what envs/spark.yml and envs/ray.yml add. It installs full.yml's wheel, with no compile.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pytorch-cpu=2.14
  - openjdk=21
  - pip
  - pip:
      - tensorflow==2.22.*
      - pyspark[sql]==4.3.*
      - fsspec
      - tensorboard
      - ray[train]==2.61.*
variables:
  HOROVOD_WITH_GLOO: "1"
