# What scripts/horovod-tests expects of Horovod 0.28.1's own tests. A test's name may have wildcards.
left out:
  parallel/test_mxnet1.py: MXNet isn't built.
  parallel/test_mxnet2.py: MXNet isn't built.
  single/test_buildkite.py: It tests Horovod's own CI pipeline.

with Keras 2:
  - parallel/test_keras.py
  - parallel/test_tensorflow_keras.py
  - parallel/test_tensorflow2_keras.py
  - parallel/test_tensorflow2_keras_process_sets.py

failures: []
