# TensorFlow on CPUs. Keras 3 is the default; tf-keras keeps Keras 2 at hand (TF_USE_LEGACY_KERAS=1).
name: tensorflow
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pip
  - pip:
      - tensorflow==2.22.*
      - tf-keras==2.22.*
