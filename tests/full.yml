# Both frameworks and Gloo: the one build that most tests share.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pytorch-cpu=2.14
  - pip
  - pip:
      - tensorflow==2.22.*
      - tf-keras==2.22.*
variables:
  HOROVOD_WITH_GLOO: "1"
