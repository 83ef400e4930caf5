# CUDA's driver and runtime. Programs pass on an error's name, its number or its text, so a row lists all three.

driver-mismatch:
  kind: gpu-driver
  match: |
    CUDA driver version is insufficient|NVIDIA driver on your system is too old|cudaErrorInsufficientDriver
    CUDA_ERROR_UNSUPPORTED_PTX|cudaErrorUnsupportedPtxVersion|cudaErrorCallRequiresNewerDriver
    PTX was compiled with an unsupported toolchain|undefined symbol: (?-i:cu[A-Z]|nvml[A-Z])|API call is not supported in the installed CUDA driver
    cuInit: .*UNKNOWN ERROR \(35\)|unsatisfied condition: cuda>=|CUDA Driver version found is \d+\. Minimum requirement
    Driver/library version mismatch|kernel version [\d.]+ does not match DSO version|forward compatibility was attempted
    unsupported display driver / cuda driver combination|CUDA_ERROR_(?:SYSTEM_DRIVER_MISMATCH|COMPAT_NOT_SUPPORTED)
    cuInit: .*UNKNOWN ERROR \((?:803|804)\)|cudaError(?:SystemDriverMismatch|CompatNotSupportedOnDevice)|RM has detected an NVML/RM version mismatch
    CUDA driver is a stub library|CUDA_ERROR_STUB_LIBRARY|cudaErrorStubLibrary
    cuInit: .*UNKNOWN ERROR \(34\)|Error 34: |always run with libnvidia-ml.so that is installed with your
  cause: The GPU driver's library that loads is too old for this CUDA, is a stub, or isn't the kernel driver's own.
  fix: |
    <on stub|(34)|Error 34|libnvidia-ml>Remove the folder that ends in /stubs from LD_LIBRARY_PATH.
    <on mismatch|does not match|compat|combination|(803)|(804)>After a driver update, the node needs a reboot. Otherwise take cuda/compat out of LD_LIBRARY_PATH.
    <else>Use a framework and an NCCL built for the CUDA that nvidia-smi shows on a compute node, or have the driver updated.
  example: "RuntimeError: CUDA driver version is insufficient for CUDA runtime version"

gpu-is-taken:
  kind: not-enough-slots
  match: |
    CUDA-capable device(?:s are|\(s\) is/are) busy or unavailable|CUDA_ERROR_DEVICE_UNAVAILABLE|cudaErrorDevicesUnavailable
    exclusive-thread device already in use|CUDA_ERROR_CONTEXT_ALREADY_IN_USE
  cause: A rank opened a GPU that is in exclusive-process mode and in use, or otherwise unavailable.
  fix: |
    Start one rank per GPU, and before anything else uses CUDA: torch.cuda.set_device(hvd.local_rank())
    Load checkpoints with map_location="cpu". To see the mode and who holds a GPU: nvidia-smi -q -d COMPUTE,PIDS
  example: "RuntimeError: CUDA error: all CUDA-capable devices are busy or unavailable"

cuda-after-fork:
  kind: api-misuse
  match: Cannot re-initialize CUDA in forked subprocess
  cause: A forked process, such as a data loader's worker, used CUDA after its parent had.
  fix: "Keep the data set's tensors on the CPU, or spawn the workers: DataLoader(..., multiprocessing_context=\"spawn\")"
  example: "RuntimeError: Cannot re-initialize CUDA in forked subprocess."

cuda-in-loader-worker:
  like: cuda-after-fork
  match: "CUDA error: initialization error"
  if_seen: [loader-worker]

mpich-without-gpu:
  kind: gpu-driver
  match: CUDA Error \(yaksuri_cuda_init_hook|MPII?_(?:Init_thread|init_gpu)\(\d+\).*gpu_init failed
  cause: This MPICH was built with CUDA support, and starts it although the node has no GPU or no driver.
  fix: "Where MPI needs no GPU buffers: export MPIR_CVAR_ENABLE_GPU=0"
  example: "CUDA Error (yaksuri_cuda_init_hook:yaksuri_cuda_init_hooks.c,114): no CUDA-capable device is detected"

gpu-fault:
  kind: gpu-driver
  match: |
    uncorrectable (?:ECC|NVLink) error|CUDA_ERROR_(?:ECC|NVLINK)_UNCORRECTABLE|cudaError(?:ECC|Nvlink)Uncorrectable
    GPU has fallen off the bus|GPU is lost|Unable to determine the device handle for GPU|GPU requires reset
    nvmlDeviceGetHandleBy\w+\(\d*\) failed: Unknown Error|Invalid access of peer GPU memory over nvlink
    system not yet initialized|CUDA_ERROR_SYSTEM_NOT_READY|cudaErrorSystemNotReady|cuInit: .*UNKNOWN ERROR \(802\)
    CUDA unknown error - this may be due to an incorrectly set up|Failed to initialize NVML: (?:Unknown Error|GPU access blocked|Insufficient Perm)
    nvmlInit\w*\(\) failed: (?:Unknown Error|Driver Not Loaded)|Cuda failure (?:999 )?'unknown error'
  cause: CUDA doesn't work on this node. A GPU, the driver or NVIDIA's fabric manager may be at fault.
  fix: |
    <on : initialization error|'initialization error|InitializationError>Keep CUDA out of forked processes. If other CUDA programs fail there too:
    Run on other nodes (sbatch --exclude=<node>), and give an admin the output of: nvidia-smi -q; dmesg | grep Xid
    <on yet initialized|NOT_READY|NotReady|(802)>The admin must start nvidia-fabricmanager, in exactly the driver's version.
    <on unknown error|NVML>Restarting a container, or reloading the kernel module nvidia_uvm, may be enough.
  example: "RuntimeError: CUDA error: uncorrectable ECC error encountered"

cuda-did-not-start:
  like: gpu-fault
  role: symptom
  match: |
    \bcuda.*(?:: |'|failed )initialization error|cudaErrorInitializationError|CUDA error:? (?:unknown error|999)\b
  outranks: [nccl-failed]

no-kernel-image:
  kind: cuda-toolchain
  match: |
    no kernel image is available|invalid device function|CUDA_ERROR_NO_BINARY_FOR_GPU|it has no code for sm_
    with CUDA capability (sm_\w+) is not compatible with the current PyTorch
  cause: Horovod, NCCL or the framework has no code for this GPU's architecture.
  fix: |
    Find the architecture on a compute node: nvidia-smi --query-gpu=compute_cap --format=csv
    Use a framework, an NCCL and a CUDA that support it, and build Horovod for it (9.0 is written 90).
    <rebuild --cuda-arch 90>
  example: "CUDA error: no kernel image is available for execution on the device"

cuda-libraries:
  kind: cuda-toolchain
  match: |
    Error: \S*(?:libcudart|libcublas\w*|libnvToolsExt|libcudnn|libcusparse|libcusolver)\.so[.\d]*: cannot open shared
    undefined symbol: (?:__cuda|__nvJitLink|(?-i:cuda[A-Z]))|version .libcudart\.so[.\d]*' not found
    Loaded runtime CuDNN library: .* but source was compiled with|cuDNN version incompatibility: PyTorch was compiled
    libcudnn\w*\.so[.\d]*: undefined symbol|Could not load library libcudnn|libdevice not found at
  cause: A CUDA library is missing, or isn't the version that Horovod or the framework was built with.
  fix: |
    <on libdevice>export XLA_FLAGS=--xla_gpu_cuda_data_dir=/path/to/cuda
    <on cudnn>Take any other cuDNN out of LD_LIBRARY_PATH, or install the version that the framework was built with.
    <else>Load the CUDA module that you built with, so that it is on LD_LIBRARY_PATH on every host. To see what loads: hvdkit doctor
  example: "ImportError: libcudart.so.11.0: cannot open shared object file: No such file or directory"

some-ranks-without-gpu:
  kind: gpu-driver
  role: symptom
  match: Mismatched \w+ CPU/GPU device selection
  cause: One rank has this tensor on a GPU and another on the CPU. The framework may find no GPU on some hosts.
  fix: |
    Compare the hosts: srun --label hvdkit doctor
    With mpirun, pass the library path on: mpirun -x PATH -x LD_LIBRARY_PATH ...
  example: "Mismatched ALLREDUCE CPU/GPU device selection: One rank specified device CPU, but another rank specified device GPU."

no-gpu-for-tensorflow:
  kind: gpu-driver
  match: &no-gpu-for-tensorflow-match 'failed call to cuInit|dlerror: libcuda\.so|kernel driver does not appear to be running|Could not find cuda drivers'
  if_seen: [gpu-wanted]
  look: gpus
  cause: There is no GPU driver on this node, or no GPU that the job may use.
  fix: |
    Run on a node with GPUs, and ask for them (srun --gpus-per-node=N); check there with nvidia-smi.
    A container needs apptainer --nv, or docker --gpus all.
  example: |
    failed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected
    Cannot assign a device for operation conv: was explicitly assigned to /device:GPU:0

tensorflow-on-cpu:
  role: noise
  match: *no-gpu-for-tensorflow-match

no-driver:
  like: no-gpu-for-tensorflow
  match: |
    \blib(?:cuda|nvidia-ml)\.so[.\d]*: cannot open shared|Found no NVIDIA driver|Could not dlopen libcuda\.so
    couldn't communicate with the NVIDIA driver|Failed to open libnvidia-ml
    (?:Error|failure|failed|what\(\))\b.*(?:no CUDA-capable device is detected|No CUDA GPUs are available|CUDA driver initialization failed)
    no CUDA devices found|no supported devices found for platform CUDA|(?:Error|failed).*no ROCm-capable device
    nvml error: driver not loaded
  unless_seen: [mpi-without-driver]
