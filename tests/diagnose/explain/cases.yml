# Short logs with invented hosts and paths. `kind` is the root cause's, model-labelled; with none, `first_error` is the
# line to show, if any. `cure` is a piece of the right advice.

pip-isolated:
  kind: build-isolation
  log: |2
      Building wheel for horovod (pyproject.toml): finished with status 'error'
          Traceback (most recent call last):
            File "<string>", line 1, in <module>
          ModuleNotFoundError: No module named 'tensorflow'
          CMake Error at FindPackageHandleStandardArgs.cmake:230 (message):
            Could NOT find Tensorflow (missing: Tensorflow_LIBRARIES) (Required is at
            least version "1.15.0")

tf-headers:
  kind: source-too-old
  log: |2
          ModuleNotFoundError: No module named 'mxnet'
          -- Could NOT find Mxnet (missing: Mxnet_LIBRARIES) (Required is at least version "1.4.1")
          /home/u/env/lib/python3.11/site-packages/tensorflow/include/xla/printer.h:29:10: fatal error: highwayhash/arch_specific.h: No such file or directory
          gmake[2]: *** [horovod/tensorflow/CMakeFiles/tensorflow.dir/xla_mpi_ops.cc.o] Error 1

torch-standard:
  kind: source-too-old
  log: |
    /home/u/env/lib/python3.11/site-packages/torch/include/ATen/ATen.h:4:2: error: #error You need C++17 to compile PyTorch

no-mpi:
  kind: mpi-not-found
  log: |
    -- Could NOT find MPI_CXX (missing: MPI_CXX_WORKS)
    CMake Error: Could NOT find MPI (missing: MPI_CXX_FOUND)

no-nccl:
  kind: nccl-not-found
  log: |
    -- Linking against static NCCL library
    Could NOT find NCCL (missing: NCCL_INCLUDE_DIR NCCL_LIBRARY)

old-arch:
  kind: cuda-toolchain
  log: |
    nvcc fatal   : Unsupported gpu architecture 'compute_30'

oneapi-shell:
  kind: oneccl-leak
  log: |
    /build/horovod/common/ops/ccl_operations.h:24:10: fatal error: oneapi/ccl.hpp: No such file or directory

tf-extension:
  kind: extension-missing
  log: |
    ImportError: Extension horovod.tensorflow has not been built: /home/u/env/lib/python3.11/site-packages/horovod/tensorflow/mpi_lib.cpython-311-x86_64-linux-gnu.so not found

gpu-stream:
  kind: framework-mismatch
  log: |
    tensorflow.python.framework.errors_impl.NotFoundError: /home/u/env/lib/python3.11/site-packages/horovod/tensorflow/mpi_lib.cpython-311-x86_64-linux-gnu.so: undefined symbol: _ZN15stream_executor3gpu16AsGpuStreamValueEPNS_6StreamE

upgraded-after:
  kind: framework-mismatch
  log: |
    horovod.common.exceptions.HorovodVersionMismatchError: Framework tensorflow installed with version 2.14.0 but found version 2.12.0.

glibcxx:
  kind: libstdcxx-too-old
  log: |
    ImportError: /lib64/libstdc++.so.6: version `GLIBCXX_3.4.30' not found (required by /home/u/env/lib/python3.11/site-packages/horovod/torch/mpi_lib_v2.cpython-311-x86_64-linux-gnu.so)

variable-ref:
  kind: keras3
  log: |2
      File "/home/u/env/lib/python3.11/site-packages/horovod/tensorflow/util.py", line 50, in vars_to_refs
    AttributeError: 'Variable' object has no attribute 'ref'

srun-no-pmi:
  kind: launcher-mismatch
  log: |
    [n1:05841] OPAL ERROR: Unreachable in file ext3x_client.c at line 112
    srun: error: n1: task 0: Exited with exit code 1
    The application appears to have been direct launched using "srun",
    but OMPI was not built with SLURM's PMI support and therefore cannot

intel-singletons:
  kind: launcher-mismatch
  log: |
    MPI startup(): PMI server not found. Please set I_MPI_PMI_LIBRARY variable if it is not a singleton case.

silent-singletons:
  kind: launcher-mismatch
  log: |
    + srun -n 2 python tf_cnn_benchmarks.py --variable_update=horovod
    Batch size:  4 global
                 4 per device
    Devices:     ['horovod/cpu:0']
    Variables:   horovod
    Batch size:  4 global
                 4 per device
    Devices:     ['horovod/cpu:0']
    Variables:   horovod
    total images/sec: 1.50
    total images/sec: 1.26

horovodrun-hydra:
  kind: launcher-mismatch
  log: |
    Unknown MPI implementation given in output of mpirun --version:
    HYDRA build details:

stale-component:
  kind: mpi-library-mix
  log: |
    python: symbol lookup error: /sw/openmpi/lib/openmpi/mca_coll_cuda.so: undefined symbol: opal_cuda_check_bufs

thread-level:
  kind: mpi-threads
  log: |
    [W horovod/common/mpi/mpi_context.cc:97] MPI has already been initialized without multi-threading support (MPI_THREAD_MULTIPLE). This will likely cause a segmentation fault.

slots:
  kind: not-enough-slots
  log: |
    There are not enough slots available in the system to satisfy the 2 slots

docker-bridge:
  kind: network
  log: |
    [n1][[39817,1],2][btl_tcp_endpoint.c:638:mca_btl_tcp_endpoint_recv_connect_ack] received unexpected process identifier [[39817,1],3]

gdr-cuda-off:
  kind: cuda-aware-mpi
  log: |
    [n1:mpi_rank_0][MPIDI_CH3_Init] MVAPICH2 has been built with support for CUDA. However, MV2_USE_CUDA is not set to 1.

old-driver:
  kind: gpu-driver
  log: |
    RuntimeError: CUDA driver version is insufficient for CUDA runtime version

same-gpu:
  kind: nccl-runtime
  log: |
    [1,6]<stdout>:n1:29884:30403 [0] init.cc:497 NCCL WARN Duplicate GPU detected : rank 6 and rank 0 both on CUDA device 1000
    [1,6]<stderr>:ncclCommInitRank failed: invalid usage
    [1,1]<stderr>:Horovod has been shut down.

missing-ranks:
  kind: stall
  log: |
    [W horovod/common/stall_inspector.cc:107] One or more tensors were submitted to be reduced, gathered or broadcasted by subset of ranks and are waiting for remainder of ranks for more than 60 seconds.
    Missing ranks:
    3: [allreduce.fc.weight]

shutdown-only:
  kind: rank-died
  log: |
    horovod.common.exceptions.HorovodInternalError: Horovod has been shut down.

no-orted:
  kind: worker-environment
  log: |
    bash: orted: command not found
    ORTE was unable to reliably start one or more daemons.

spark-own-module:
  kind: user-module-missing
  log: |
    INFO:HorovodRunner:Start training.
    [1,1]<stderr>:Traceback (most recent call last):
    [1,1]<stderr>:  File "<string>", line 1, in <module>
    [1,1]<stderr>:ModuleNotFoundError: No module named 'mymodel'

ray-own-module:
  kind: user-module-missing
  log: "ray.exceptions.RayTaskError(RaySystemError): \u001b[36mray::BaseHorovodWorker.execute()\u001b[39m\nray.exceptions.RaySystemError: System error: No module named 'mymodel'\n"

no-input-shapes:
  kind: spark-estimator
  log: |
    [1,0]<stderr>:  File "/home/u/env/lib/python3.11/site-packages/horovod/spark/torch/remote.py", line 278, in prepare_batch
    [1,0]<stderr>:TypeError: 'NoneType' object is not iterable

no-loss:
  kind: spark-estimator
  log: |
    [1,0]<stderr>:NameError[1,0]<stderr>:: [1,0]<stderr>:free variable 'loss_fns' referenced before assignment in enclosing scope[1,0]<stderr>:

lstm-cell:
  kind: benchmark-setup
  log: |2
      File "tf_cnn_benchmarks/models/experimental/deepspeech.py", line 126, in DeepSpeech2Model
    AttributeError: `BasicLSTMCell` is not available with Keras 3.

vader-noise:
  kind: harmless
  log: |
    [n1:24984] Read -1, expected 122880, errno = 1
    total images/sec: 608.38

healthy:
  kind: null
  log: |
    Batch size:  8 global
                 4 per device
    Devices:     ['horovod/cpu:0', 'horovod/cpu:1']
    Batch size:  8 global
                 4 per device
    Devices:     ['horovod/cpu:0', 'horovod/cpu:1']
    Generating training modelGenerating training model

    total images/sec: 2.36
    total images/sec: 2.36

one-rank-a-node:
  kind: null
  log: |
    + srun -n 2 python train.py
    rank 0 of 2, local rank 0 of 1
    rank 1 of 2, local rank 0 of 1

sweep-from-one-rank:
  kind: null
  log: |
    + srun -n 1 python tf_cnn_benchmarks.py --model=resnet50
    Devices:     ['horovod/cpu:0']
    total images/sec: 1.50
    + srun -n 1 python tf_cnn_benchmarks.py --model=vgg16
    Devices:     ['horovod/cpu:0']
    total images/sec: 0.71

build-without-pytorch:
  kind: null
  log: |
    Building wheel for horovod (setup.py): started
    -- Found Tensorflow: -L/home/u/env/lib -l:libtensorflow_framework.so.2
    ModuleNotFoundError: No module named 'torch'
    -- Could NOT find Pytorch (missing: Pytorch_VERSION) (Required is at least version "1.5.0")
    ModuleNotFoundError: No module named 'mxnet'
    -- Could NOT find MPI (missing: MPI_CXX_FOUND)
    /usr/bin/c++ -Werror=format-security -c horovod/common/operations.cc
    Successfully built horovod

tensorflow-on-a-cpu:
  kind: null
  log: |
    W dso_loader.cc:64] Could not load dynamic library 'libcuda.so.1'; dlerror: libcuda.so.1: cannot open shared object file
    E cuda_driver.cc:271] failed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected
    n1:7:7 [0] NCCL INFO NET/Plugin : Plugin load returned 2 : libnccl-net.so: cannot open shared object file
    [n1:287] mca: base: component_find: unable to open mca_mtl_psm: libpsm.so.1: cannot open shared object file (ignored)
    Epoch 1/9 - loss: 0.25 - mean_squared_error: 0.07 - top-1 error: 0.31

own-bug-alone:
  kind: null
  first_error: 3
  log: |
    Traceback (most recent call last):
      File "train.py", line 40, in load
    KeyError: 'label'

nvcc-cannot-write:
  kind: null
  first_error: 1
  log: |
    nvcc fatal   : Could not open output file '/scratch/u/tmp/tmpxft_0001'
    gmake[2]: *** [cuda_kernels.cu.o] Error 1

installed-then-run:
  kind: worker-environment
  log: |
    Building wheel for horovod (setup.py): started
    Successfully installed horovod-0.28.1
    [1,4]<stderr>:ModuleNotFoundError: No module named 'torch'

ssh-before-its-daemon:
  kind: network
  log: |
    ssh: Could not resolve hostname n2: Name or service not known
    ORTE was unable to reliably start one or more daemons.

unresolved-own-name:
  kind: network
  log: |
    Fatal error in PMPI_Init_thread: Other MPI error, error stack:
    MPID_nem_tcp_init(379).....: gethostbyname failed, n1 (errno 1)
    [unset]: write_line error; fd=-1 buf=:cmd=abort exitcode=3191311

cray-outside-a-job:
  kind: launcher-mismatch
  log: |
    Fatal error in PMPI_Init_thread: Other MPI error, error stack:
    MPID_Init(647).......:  PMI2 init failed: 1

stub-under-tensorflow:
  kind: gpu-driver
  log: |
    E cuda_driver.cc:271] failed call to cuInit: UNKNOWN ERROR (34)

peer-killed-for-memory:
  kind: rank-died
  log: |
    n1:7:9 [0] misc/socket.cc:50 NCCL WARN Net : Connection closed by remote peer n2<4100>
    ncclAllReduce failed: unhandled system error
    slurmstepd: error: Detected 1 oom_kill event in StepId=4711.0.

warning-before-a-crash:
  kind: mpi-threads
  log: |
    MPI has already been initialized without multi-threading support (MPI_THREAD_MULTIPLE).
    mpirun noticed that process rank 0 with PID 0 on node n1 exited on signal 11 (Segmentation fault).

own-module-in-an-estimator:
  kind: user-module-missing
  log: |
    [1,0]<stderr>:  File "/home/u/env/lib/python3.11/site-packages/horovod/spark/torch/util.py", line 90, in _deserialize
    [1,0]<stderr>:ModuleNotFoundError: No module named 'mymodel'

cpu-build-looks-for-nvcc:
  kind: source-too-old
  log: |
    -- Could not find nvcc, please set CUDAToolkit_ROOT.
    /build/horovod/third_party/gloo/gloo/transport/tcp/device.cc:151:39: error: aggregate has incomplete type

gpu-build-needs-nvcc:
  kind: cuda-toolchain
  log: |
    CMake Error at cmake/Modules/FindCUDAToolkit.cmake:573 (message):
      Could not find nvcc, please set CUDAToolkit_ROOT.

warnings-of-a-healthy-job:
  kind: null
  log: |
    + srun -n 2 python train.py
    Namespace(epochs=3, log='ERROR')
    WARNING:root:no fused kernels: ModuleNotFoundError: No module named 'fused'
    WARNING:urllib3.connectionpool:Retrying after NewConnectionError: [Errno 111] Connection refused

notebook-traceback:
  kind: spark-estimator
  log: |
    File /env/lib/python3.10/site-packages/horovod/spark/common/util.py:495, in get_simple_meta_from_parquet(store)
    IndexError: list index out of range

intel-without-its-pmi-library:
  kind: launcher-mismatch
  log: |
    MPI startup(): Error: Could not open /usr/lib64/libpmi2.so
    rank 0 of 1

open-mpi-garbles-its-own-warning:
  kind: rank-died
  log: |
    [n1:8323] [[19581,0],0] ORTE_ERROR_LOG: Data unpack would read past end of buffer in file util/show_help.c at line 501
    mpirun noticed that process rank 0 with PID 0 on node n1 exited on signal 11 (Segmentation fault).

binding-and-then-a-kill:
  kind: job-step
  cure: --cpu-bind=none
  log: |
    srun: error: Task launch for StepId=81.2 failed on node n2: Unable to satisfy cpu bind request
    srun: Job step aborted: Waiting up to 32 seconds for job step to finish.
    slurmstepd: error: *** STEP 81.2 ON n1 CANCELLED AT 2025-03-01T10:00:00 ***
    srun: error: n1: task 0: Killed

fabric-manager-under-nccl:
  kind: gpu-driver
  cure: nvidia-fabricmanager
  log: |
    ncclUnhandledCudaError: Call to CUDA function failed.
    Cuda failure 802 'system not yet initialized'

card-named-in-the-cure:
  kind: network
  cure: NCCL_IB_HCA=mlx5_7
  log: |
    n1:7:9 [5] ibvwrap.c:262 NCCL WARN Call to ibv_modify_qp failed with 110 Connection timed out, on dev mlx5_7:1
    ncclCommInitRank failed: unhandled system error

host-named-in-the-cure:
  kind: network
  cure: getent hosts gpu-17.example
  log: |
    ssh: Could not resolve hostname gpu-17.example: Name or service not known
    ORTE was unable to reliably start one or more daemons.

card-hidden-from-a-container:
  kind: network
  cure: /dev/infiniband
  log: |
    n1:8:8 [0] misc/ibvwrap.cc:212 NCCL WARN Call to ibv_open_device failed
    n1:8:8 [0] NCCL INFO Using network Socket

queues-without-locked-memory:
  kind: network
  cure: ulimit -l
  log: |
    Fatal error in MPI_Init: Other MPI error, error stack:
    rdma_iba_hca_init(1700)..: cannot create cq

pmix-store-before-a-crash:
  kind: launcher-mismatch
  cure: PMIX_MCA_gds=hash
  log: |
    [n1:25] PMIX ERROR: PMIX_ERR_FILE_OPEN_FAILURE in file gds_shmem2.c at line 900
    srun: error: n1: task 0: Segmentation fault (core dumped)

long-tmpdir-and-no-interface:
  kind: temporary-folder
  cure: TMPDIR=/tmp
  log: |
    [n1:29] [[27,0],1] bind() failed on error Address already in use (98)
    [n1:29] [[27,0],1] ORTE_ERROR_LOG: Error in file oob_usock_component.c at line 228
    [n1:35] [[27,1],6] usock_peer_recv_connect_ack: received unexpected process identifier [[27,0],0] from [[27,0],1]

misuse-before-a-shutdown:
  kind: api-misuse
  cure: unique name
  log: |
    [1,1]<stderr>:Traceback (most recent call last):
    [1,1]<stderr>:ValueError: Requested to allreduce, allgather, or broadcast a tensor with the same name as another tensor
    [1,0]<stderr>:HorovodInternalError: Horovod has been shut down.

page-cache-counted-as-memory:
  kind: null
  log: |
    slurmstepd: error: Exceeded job memory limit at some point.

libfabric-fails-with-no-launcher:
  kind: network
  cure: FI_PROVIDER
  log: |
    Abort(1090959) on node 0 (rank 0 in comm 0): Fatal error in PMPI_Init: Other MPI error, error stack:
    MPIDI_OFI_mpi_init_hook(1500):
    (unknown)(): Other MPI error
    [unset]: write_line error; fd=-1 buf=:cmd=abort exitcode=1090959

nccl-takes-a-simpler-path:
  kind: null
  log: |
    n1:4:45 [0] graph/search.cc:765 NCCL WARN Could not find a path for pattern 4, falling back to simple order
