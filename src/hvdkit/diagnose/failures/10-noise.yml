# Messages that healthy logs contain too.

routine:
  role: noise
  match: |
    import mxnet failed|Unable to build MXNet plugin
    (?-i:WARNING|Warning:|INFO)\b.*No module named|WARNING.*(?:urllib3|NewConnectionError|Retrying \(Retry)|^\W*Namespace\(\w+=
    Unable to register cu\w+ factory|computation placer already registered|TF-TRT Warning|Could not find TensorRT
    dlerror: lib(?:nvinfer|cupti|cudart|cublas|cufft|curand|cusolver|cusparse|cudnn)|Ignore above cudart dlerror
    NCCL INFO (?:NET/Plugin|Plugin|TUNER|PROFILER|ENV/Plugin|Failed to open lib|NET/IB : No device)
    NCCL WARN Failed to open libibverbs|ibvwrap.\w+:\d+ (?:NCCL )?WARN Failed to open
    -- (?:Performing Test|Looking for|Check for working) |Local rendezvous is (?:aborting|retrying)
    Fork support is only compatible|mca.*\(ignored\)
    \d+ more process(?:es)? ha(?:s|ve) sent help message|to see all help / error messages
    ORTE_ERROR_LOG: .* in file \S*util/show_help\.c
    (?:^|>:|\) |\d: |\d\]:? ) +(?-i:raise) \w+|(?:^|>:) +\d+ \|[^#]*(?:throw |LOG\(|error\(|error =)
    socket cannot be initialized.*errno: 97|UCX +WARN +(?:unused env|object \S+ .*was not returned to mpool)
    write_line error; fd=-1 buf=:cmd=abort|PMIU_write error; fd=-1 buf=:cmd=abort
    PetastormMetadataError|Failed loading Unischema from metadata
    This error originates from a subprocess|ERROR: (?:Complete output from|pip's dependency resolver)|\.\.\. error\s*$|finished with status 'error'
    \berror ?: *-?\d+\.\d+(?:e-?\d+)?%?(?:\s*$|[,;|]| +\w+ ?[:=])|\bTest Error:\s*$|(?:level|verbosity|debug)["']? ?[:=] ?["']?ERROR["']?(?:[,)}]|\s*$)
    NCCL WARN Could not find a path for pattern|(?:slow_operation_alarm|cupti_\w+|gpu_timer|cuda_timer|node_def_util)\.cc:\d+\]
    (?:meta_optimizer|buffer_comparator|\w+_autotuner)\.cc:\d+\]|oneDNN supports DT_|NUMA node read from SysFS|frame #\d+: 
    \s{4}(?-i:raise|except) \w+

no-mxnet:
  role: noise
  match: No module named '?mxnet\b
  unless_seen: [rank-exit]

probed-extension:
  role: noise
  match: No module named|has not been built
  after: check-build

flag-test:
  role: noise
  match: "cannot find -l:?(?:lib)?tensorflow_framework|unrecognized command.line option|collect2: error|error: unknown argument"
  after: test-compile

error-at-exit:
  role: noise
  match: (?-i:\w(?:Error|Exception)):|No module named
  after: exception-ignored

false-alarm:
  role: harmless
  match: |
    Read -1, expected \d+, errno ?= ?(?:1|38)\b|btl_vader_single_copy_mechanism CMA is|failed to open the /dev/knem
    WARNING: Linux kernel (?:CMA|knem) support was requested|Could not generate an xpmem segment id
    Error in initializing MVAPICH2? ptmalloc library
    Open MPI tried to bind a process but failed|a request was made to bind a process\. +While the system
    Unexpected end of /proc/mounts line|Please set LD_PRELOAD to the full path of libmpi
    Invalid MIT-MAGIC-COOKIE-1 key|Authorization required, but no authorization protocol|No protocol specified\s*$
    hwloc \S+ (?:has encountered what looks like an error|received invalid information) from the operating system
    PMIX ERROR: ERROR in file \S*gds_ds12_lock_pthread\.c at line (?:19\d|2[01]\d)\b
  cause: MPI or a library under it can't use some feature, and goes on without it.
  fix: |
    <on Read -1|CMA|knem|xpmem>To silence it: export OMPI_MCA_btl_vader_single_copy_mechanism=none
    <on bind>To silence it: mpirun --bind-to none ...
    <on LD_PRELOAD>Horovod needs no LD_PRELOAD, but: export MV2_USE_CUDA=1 MV2_SUPPORT_DL=1
    <on COOKIE|protocol>To silence it: export HWLOC_COMPONENTS=-gl
    <on PMIX>To silence it: export PMIX_MCA_gds=hash
    <else>Ignore it.
  example: "[n1:24984] Read -1, expected 122880, errno = 1"

no-openib:
  role: harmless
  match: |
    There was an error initializing an OpenFabrics device|No OpenFabrics connection schemes reported
    By default, for Open MPI 4.0 and later, infiniband ports|No preset parameters were found for the device
    A high-performance Open MPI point-to-point messaging module|at least (?:one )?non-excluded (?:one )?OpenFabrics
    libibverbs: Warning: (?:couldn't|no userspace)
  cause: Open MPI can't use one of its InfiniBand transports, and tries its others. That matters only if the job is slow.
  fix: "To silence it: export OMPI_MCA_btl='^openib'"
  example: "WARNING: There was an error initializing an OpenFabrics device."

fork-warning:
  role: harmless
  match: '"fork\(\)" system call to create a child process'
  unless_seen: [efa-fork]
  cause: A rank started a child process, as data loaders do. That is safe as long as the child doesn't call MPI.
  fix: "To silence it: export OMPI_MCA_mpi_warn_on_fork=0"
  example: '"fork()" system call to create a child process.  Open MPI is currently'
