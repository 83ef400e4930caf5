# Logs that are reduced from public reports, with invented hosts and paths. The labels are model-labelled: any of
# `kinds` is right, and `key_line` is a part of the line that a help desk needs to see.

https://github.com/rwth-i6/returnn/issues/1196:
  kinds: [launcher-mismatch]
  key_line: "rank 0 / size 1"
  log: |
    Horovod: 0.26.1 /home/ana/envs/dl/lib/python3.8/site-packages/horovod/__init__.py
    Horovod: 0.26.1 /home/ana/envs/dl/lib/python3.8/site-packages/horovod/__init__.py
    Horovod initialized. Hostname n286, pid 12116, rank 0 / size 1, local rank 0 / local size 1.
    Horovod initialized. Hostname n286, pid 12115, rank 0 / size 1, local rank 0 / local size 1.

https://github.com/NVIDIA/OpenSeq2Seq/issues/428:
  kinds: [node-limits, gpu-driver, api-misuse]
  key_line: "failed to alloc"
  log: |
    2019-05-09 10:01:02.100000: I tensorflow/stream_executor/dso_loader.cc:152] successfully opened CUDA library libcublas.so.10.0 locally
    2019-05-09 10:01:04.100000: E tensorflow/stream_executor/cuda/cuda_driver.cc:868] failed to alloc 1073741824 bytes on host: CUDA_ERROR_INVALID_VALUE: invalid argument

https://github.com/horovod/horovod/issues/3413:
  kinds: [api-misuse]
  key_line: "placement_group_timeout_s"
  log: |
    Traceback (most recent call last):
      File "train.py", line 12, in <module>
      File "/home/ana/envs/dl/lib/python3.8/site-packages/horovod/ray/runner.py", line 284, in start
      File "/home/ana/envs/dl/lib/python3.8/site-packages/horovod/ray/strategy.py", line 174, in create_workers
    AttributeError: 'Settings' object has no attribute 'placement_group_timeout_s'

https://github.com/horovod/horovod/issues/347:
  kinds: [worker-environment, launcher-mismatch]
  key_line: "unable to find the specified executable"
  log: |
    --------------------------------------------------------------------------
    mpirun was unable to find the specified executable file, and therefore
    did not launch the job.  This error was first reported for process
    rank 0; it may have occurred for other processes as well.

    NOTE: A common cause for this error is misspelling a mpirun command
          line parameter option (remember that mpirun interprets the first
          unrecognized command line token as the executable).

    Node:       n1
    Executable: cnn.py
    --------------------------------------------------------------------------

https://github.com/interTwin-eu/itwinai/issues/415:
  kinds: [job-step, not-enough-slots]
  key_line: "Requested node configuration"
  log: |
    sbatch: error: Batch job submission failed: Requested node configuration is not available

https://github.com/horovod/horovod/issues/312:
  kinds: [api-misuse]
  key_line: "multi_gpu_model"
  log: |
    Traceback (most recent call last):
      File "train.py", line 12, in <module>
    ValueError: To call `multi_gpu_model` with `gpus=4`, we expect the following devices to be available: ['/cpu:0', '/gpu:0', '/gpu:1', '/gpu:2', '/gpu:3']. However this machine only has: ['/cpu:0', '/gpu:0']. Try reducing `gpus`.

https://github.com/horovod/horovod/issues/67:
  kinds: [api-misuse, rank-died, node-limits]
  key_line: "CUDA_ERROR_OUT_OF_MEMORY"
  log: |
    Using TensorFlow backend.
    2017-11-05 00:10:09.507509: E tensorflow/stream_executor/cuda/cuda_driver.cc:924] failed to allocate 13.83G (14851977216 bytes) from device: CUDA_ERROR_OUT_OF_MEMORY
    2017-11-05 00:10:09.517509: E tensorflow/stream_executor/cuda/cuda_driver.cc:924] failed to allocate 12.45G (13366778880 bytes) from device: CUDA_ERROR_OUT_OF_MEMORY
    2017-11-05 00:10:09.527509: E tensorflow/stream_executor/cuda/cuda_driver.cc:924] failed to allocate 11.20G (12030100480 bytes) from device: CUDA_ERROR_OUT_OF_MEMORY

https://github.com/horovod/horovod/issues/2074:
  kinds: [cuda-toolchain, framework-mismatch]
  key_line: "device not ready"
  log: |
    [1,1]<stderr>:terminate called after throwing an instance of 'c10::Error'
    [1,1]<stderr>:  what():  CUDA error: device not ready (Ready at horovod/torch/ready_event.cc:92)
    [1,1]<stderr>:frame #0: c10::Error::Error(c10::SourceLocation, std::string const&) + 0x4e (0x7fd94bc2eb5e in /home/ana/envs/dl/lib/python3.8/site-packages/torch/lib/libc10.so)

https://github.com/horovod/horovod/issues/464:
  kinds: [api-misuse, extension-missing, framework-mismatch]
  key_line: "broadcast_optimizer_state"
  log: |
    Traceback (most recent call last):
      File "train.py", line 12, in <module>
    AttributeError: 'module' object has no attribute 'broadcast_optimizer_state'

https://github.com/horovod/horovod/issues/2488:
  kinds: [api-misuse]
  key_line: "has no attribute 'local_rank'"
  log: |
    Traceback (most recent call last):
      File "train.py", line 12, in <module>
    AttributeError: module 'horovod' has no attribute 'local_rank'

https://github.com/horovod/horovod/issues/2909:
  kinds: [spark-estimator]
  key_line: "num_epochs"
  log: |
    [0]<stderr>:Traceback (most recent call last):
    [0]<stderr>:  File "/home/ana/envs/dl/lib/python3.8/site-packages/horovod/spark/task/gloo_exec_fn.py", line 30, in <module>
    [0]<stderr>:  File "/home/ana/envs/dl/lib/python3.8/site-packages/horovod/spark/task/__init__.py", line 61, in task_exec
    [0]<stderr>:  File "/home/ana/envs/dl/lib/python3.8/site-packages/horovod/spark/torch/remote.py", line 250, in train
    [0]<stderr>:TypeError: __init__() got an unexpected keyword argument 'num_epochs'

https://github.com/horovod/horovod/issues/1483:
  kinds: [source-too-old, framework-mismatch]
  key_line: "is not usable for this TensorFlow"
  log: |
    Collecting horovod
      Downloading horovod.tar.gz (3.2 MB)
    Building wheels for collected packages: horovod
      Building wheel for horovod (setup.py) ... error
      running bdist_wheel
      running build_ext
      INFO: Compiler /usr/bin/g++-4.8 (version 4.8.5) is not usable for this TensorFlow installation. Require g++ (version >=4.8.5 20150623 (Red Hat 4.8.5-39), <5).
      ERROR: Failed building wheel for horovod
