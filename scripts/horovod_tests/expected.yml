# What scripts/horovod-tests expects of Horovod 0.28.1's own tests. A test's name may have wildcards.
left out:
  parallel/test_mxnet1.py: MXNet isn't built.
  parallel/test_mxnet2.py: MXNet isn't built.
  parallel/test_torch.py::test_horovod_join_allgather: &join It wants a refusal, and without one leaves a rank in join().
  parallel/test_torch.py::test_horovod_join_broadcast: *join
  single/test_ray_elastic.py::test_fault_tolerance_hosts_added_and_removed: >-
    Its five seconds of training may end before its schedule removes the hosts. With longer training it passes.
  single/test_buildkite.py: It tests Horovod's own CI pipeline.
  parallel/test_torch.py::test_horovod_allgather_grad: &averaged >-
    It pins the averaged gradient, where ours is the sum. That fails on one rank only, and the other then waits for it.
  parallel/test_torch.py::test_horovod_grouped_allgather_grad: *averaged
  parallel/test_torch.py::test_horovod_broadcast_grad: *averaged
  parallel/test_tensorflow.py::test_horovod_allgather_grad_cpu: *averaged
  parallel/test_tensorflow.py::test_horovod_allgather_grad_gpu: *averaged
  parallel/test_tensorflow.py::test_horovod_grouped_allgather_grad_cpu: *averaged
  parallel/test_tensorflow.py::test_horovod_broadcast_grad_cpu: *averaged
  parallel/test_tensorflow.py::test_horovod_broadcast_grad_gpu: *averaged

with Keras 2:
  - parallel/test_keras.py
  - parallel/test_tensorflow_keras.py
  - parallel/test_tensorflow2_keras.py
  - parallel/test_tensorflow2_keras_process_sets.py

failures:
  - reason: They start the launcher's store without a job's key, which it refuses.
    tests:
      - single/test_elastic_driver.py::test_worker_notification_manager
      - single/test_run.py::test_gloo_run_minimal
      - single/test_run.py::test_gloo_run_with_os_environ
  - reason: They pin `-mca plm_...` with one dash, which Open MPI 5 drops.
    tests:
      - single/test_run.py::test_mpi_run_full
      - single/test_run.py::test_mpi_run_on_large_cluster
  - reason: Its mock returns two values where the real function returns three, which hid that jsrun never started.
    tests:
      - single/test_run.py::test_js_run
  - reason: Their fixture passes `_redis_max_memory`, which Ray has removed.
    tests:
      - single/test_ray.py::test_local*
      - single/test_ray.py::test_ray_init*
      - single/test_ray.py::test_ray_exec*
      - single/test_ray.py::test_horovod_train*
  - reason: They pin a reducescatter's gradient at the number of ranks times the true one.
    tests:
      - parallel/test_torch.py::test_horovod_reducescatter_grad
      - parallel/test_torch.py::test_horovod_reducescatter_grad_average
      - parallel/test_torch.py::test_horovod_grouped_reducescatter_grad
      - parallel/test_tensorflow.py::test_horovod_reducescatter_grad_?pu
      - parallel/test_tensorflow.py::test_horovod_grouped_reducescatter_grad_cpu
  - reason: It reads the zeros that broadcast_optimizer_state left in `.grad` when it took a step.
    tests:
      - parallel/test_torch.py::test_broadcast_state_no_grad
  - reason: They try every optimizer of PyTorch's, on parameters that Muon refuses.
    tests:
      - parallel/test_torch.py::test_broadcast_state
      - parallel/test_torch.py::test_force_allreduce
  - reason: They train from weights that differ between the ranks, which the replica guard stops.
    tests:
      - parallel/test_torch.py::test_broadcast_state_options
      - parallel/test_torch.py::test_dynamic_requires_grad
  - reason: It reads a private attribute of the optimizer that ours replaces.
    tests:
      - parallel/test_torch.py::test_optimizer_no_named_parameters
  - reason: It needs TensorFlow 1.
    tests:
      - parallel/test_keras.py::(import)
  - reason: A subtest wants an error below 1e-8 in float16, where that is 0.
    tests:
      - parallel/test_tensorflow_process_sets.py::test_horovod_reducescatter_grad_cpu_process_sets
  - reason: They use `fused=` and `Variable.ref`, which Keras 3 has removed.
    tests:
      - parallel/test_tensorflow.py::test_horovod_syncbn_cpu
      - parallel/test_tensorflow.py::test_partial_distributed_gradient_tape
