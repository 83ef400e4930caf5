# Limits of a node or a container, and the scheduler's ending of a job. Slurm's texts are in slurmstepd/req.c.

nccl-locked-memory:
  kind: nccl-runtime
  match: |
    Call to ibv_(?:reg_(?:dmabuf_)?mr|create_cq|create_qp)\w* failed(?:\s*$| with error Cannot allocate| with error Resource temp)
    NCCL WARN NET/OFI .*(?:ERROR: Cannot allocate memory|Unable to register memory)
  cause: The network card can't pin memory, or little of it. The usual reason is a low limit on locked memory.
  fix: |
    In the job, `ulimit -l` should print unlimited. With Slurm: srun --propagate=NONE ...; with Docker: --ulimit memlock=-1
    If it stays low, an admin must raise memlock in limits.conf, and LimitMEMLOCK for slurmd. If it is high, unset NCCL_BUFFSIZE.
  example: misc/ibvwrap.cc:252 NCCL WARN Call to ibv_reg_mr failed

locked-memory:
  like: nccl-locked-memory
  kind: network
  role: symptom
  match: |
    ibv_(?:exp_)?(?:reg_mr|create_cq|create_qp|create_srq).*failed.*Cannot allocate memory|Please set max locked memory
    RLIMIT_MEMLOCK too small|hfi_userinit\w*: mmap of \w+ at \w+ failed: Resource temporarily
    failed to initialize while trying to allocate some locked|\): cannot create cq|\)\.+: cannot create cq|Cannot register vbuf region
    mlx5dv_devx_umem_reg\(.*failed: Cannot allocate|Unable to register MR.*Cannot allocate|failed to create (?:a )?(?:queue pair|completion queue)
    Unable to (?:create|alloc) (?:send|recv|UD) (?:CQ|QP|buffers).*Cannot allocate memory|OFI .*failed \(.*:Cannot allocate memory\)
  outranks: [no-fabric, fabric-error]

locked-memory-is-low:
  like: nccl-locked-memory
  kind: node-limits
  role: suspect
  severity: warning
  match: RLIMIT_MEMLOCK is (\d+) bytes

too-many-files:
  kind: node-limits
  match: |
    Too many open files|system limit exceeded on number of (?:pipes|network connections|files)|received 0 items of ancdata
    the maximal number of files that could be opened|system limit on number of (?:pipes|network connections|files) a process
    pthread_create.*(?:Resource temporarily unavailable|failed for thread \d+)|blas_thread_init: RLIMIT_NPROC|can't start new thread
    Thread creation failed: Resource temp|OMP: Error #34|creation via pthread_create\(\) failed|fork: (?:retry: )?Resource temporarily
    system limit exceeded on number of processes|what\(\): +Resource temporarily unavailable|tried to allocate too many memory regions
  cause: A process, thread or connection couldn't be made. The usual reason is a limit on your open files or processes.
  fix: |
    <on thread|processes|fork|what()|Error #34|memory regions>Set OMP_NUM_THREADS and OPENBLAS_NUM_THREADS to the cores of one rank, or: ulimit -u "$(ulimit -Hu)"
    <else>Before starting the ranks: ulimit -n "$(ulimit -Hn)"
    <on open files|ancdata>For PyTorch's data loaders, use fewer workers, or: torch.multiprocessing.set_sharing_strategy("file_system")
  example: "OSError: [Errno 24] Too many open files"

loader-shared-memory:
  kind: rank-died
  match: |
    Unexpected bus error encountered in worker|DataLoader worker \(pid.*killed by signal: Bus error|unable to write to file </torch_
    unable to (?:allocate shared memory\(shm\)|open shared memory object </torch_.*No space)
  cause: PyTorch's data-loader workers filled /dev/shm, through which they pass their batches.
  fix: |
    Use fewer workers (num_workers), or make /dev/shm larger: docker run --shm-size=8g, or --ipc=host
    On Kubernetes, mount an emptyDir with `medium: Memory` there. Under Slurm it counts towards the job's --mem.
  example: "RuntimeError: DataLoader worker (pid 13) is killed by signal: Bus error."

ucx-shared-memory:
  kind: node-limits
  match: |
    Not enough memory to write total of \d+ bytes|shmget\(size=.*failed: (?:No space left|Cannot allocate|Operation not permitted)
    init_worker No resources are available|Failed to create UCP worker
  cause: UCX can't get the memory that a rank needs. /dev/shm may be too small, or the limit on locked memory too low.
  fix: |
    Check both in the job: df -h /dev/shm; ulimit -l. With Docker, add --shm-size=8g --ulimit memlock=-1
    <on shmget>To do without System V segments: export UCX_TLS='^sysv'
  example: mm_posix.c:162 UCX  ERROR Not enough memory to write total of 4292720 bytes. Please check that /dev/shm

disk-full-in-job:
  kind: out-of-space
  role: symptom
  match: (?-i:(?:OS|IO|Runtime|Exhausted)Error)\b.*(?:No space left on device|Disk quota exceeded)
  cause: A disk, or your quota on it, is full.
  fix: |
    Find which: df -h . "${TMPDIR:-/tmp}" /dev/shm; quota -s
    Free some space, or write checkpoints and caches (TMPDIR, XDG_CACHE_HOME) to scratch space.
  example: "OSError: [Errno 122] Disk quota exceeded"

memory-limit-touched:
  role: noise
  match: Exceeded (?:job|step) memory limit at some point|hit memory(?:\+swap)? limit at least once during execution
  unless_seen: [killed]

out-of-memory:
  kind: rank-died
  match: |
    oom[-_]kill event|task \d+: Out Of Memory|Exceeded (?:job|step) memory limit|Out of memory: Kill|TERM_MEMLIMIT|OOMKilled
    PBS: job killed: [pv]?mem|Container killed by YARN for exceeding|killed due to (?:the node running low on memory|memory pressure)
    exceeded (?:virtual )?memory limit \(\d+ > \d+\)|Cgroup mem(?:sw)? limit exceeded
  cause: A rank or a data-loader worker wanted more memory than the job has, or was killed, as the kernel does for that reason.
  fix: Ask for more memory (--mem; with PBS, mem= in -l select), or use fewer data-loader workers and a smaller shuffle buffer.
  example: "slurmstepd: error: Detected 1 oom-kill event(s) in StepId=4711.0 cgroup."

time-limit:
  kind: rank-died
  role: crash
  match: |
    CANCELLED AT \S+ DUE TO TIME LIMIT|has exceeded its time limit and its allocation has been revoked
    PBS: job killed: (?:walltime|cput)|TERM_RUNLIMIT|The user-provided time limit for job execution has been reached
    APPLICATION TIMED OUT, TIMEOUT =
  cause: The job reached its time limit, and the scheduler or the launcher ended it.
  fix: |
    <on user-provided|APPLICATION TIMED OUT>Leave out mpirun's --timeout, and: unset MPIEXEC_TIMEOUT
    <else>If it was still making progress, ask for more time, or save checkpoints and resume.
  example: "slurmstepd: error: *** JOB 4711 ON n1 CANCELLED AT 2025-03-01T10:00:00 DUE TO TIME LIMIT ***"

requeued:
  role: harmless
  match: CANCELLED AT \S+ DUE TO JOB REQUEUE
  cause: The job was stopped here and put back in the queue. Errors right after this line come from stopping its ranks.
  fix: Nothing needs fixing if the next attempt resumes from a checkpoint.
  example: "slurmstepd: error: *** JOB 4711 ON n1 CANCELLED AT 2025-03-01T10:00:00 DUE TO JOB REQUEUE ***"

cancelled:
  kind: rank-died
  role: crash
  match: \*\*\* JOB \S+ ON \S+ CANCELLED AT \S+ (?:\*\*\*|DUE to SIGNAL)|\*\*\* JOB \d+ CANCELLED AT \S+ (?:ON \S+ )?\*\*\*|TERM_(?:OWNER|ADMIN)\b
  cause: The job was cancelled from outside, as with scancel, by you, an admin or a program.
  fix: "To see who cancelled it: sacct -X -j <job> -o JobID,State%30"
  example: "slurmstepd: error: *** JOB 4711 ON n1 CANCELLED AT 2025-03-01T10:00:00 ***"

stopped-by-scheduler:
  kind: rank-died
  role: crash
  match: |
    CANCELLED AT \S+ DUE TO PREEMPTION|TERM_PREEMPT
    CANCELLED AT \S+ DUE TO NODE FAILURE|Node failure on|PBS: job killed: node \d+|PBS: job killed
  cause: The scheduler ended the job, for the reason that this line gives.
  fix: |
    <on killed: ncpus>The ranks kept more cores busy than the job has. Set OMP_NUM_THREADS to the cores of one rank.
    <on PREEMPT|node >The script is not at fault. Save checkpoints, and submit with --requeue.
    <else>Compare what the job used with what it asked for: qstat -xf JOB
  example: "slurmstepd: error: *** JOB 4711 ON n1 CANCELLED AT 2025-03-01T10:00:00 DUE TO PREEMPTION ***"

step-cancelled:
  kind: rank-died
  role: aftermath
  match: \*\*\* STEP \S+ (?:ON \S+ )?CANCELLED AT
  cause: Slurm ended this step. It was cancelled, or a rank asked for that with MPI_Abort or by failing.
  fix: "If no rank shows an error before this line, see who cancelled it: sacct -j <job> -o JobID,State%30"
  example: "slurmstepd: error: *** STEP 4711.0 ON n1 CANCELLED AT 2025-03-01T10:00:00 ***"

rank-unkillable:
  kind: rank-died
  role: aftermath
  match: DUE TO JOB NOT ENDING WITH SIGNALS
  cause: A process on <node> didn't end even when killed. It is stuck in the kernel, mostly in a file system or the GPU driver.
  fix: Tell an admin, since Slurm drains the node; meanwhile submit with --exclude=<node>.
  example: "slurmstepd: error: *** STEP 4711.0 STEPD TERMINATED ON n1 AT 2025-03-01T10:02:00 DUE TO JOB NOT ENDING WITH SIGNALS ***"

killed-by-scheduler:
  role: noise
  match: |
    srun: error: \S+: tasks? [\d,-]+: (?:Killed|Terminated)|exited on signal (?:9|15)\b|KILLED BY SIGNAL: (?:9|15)\b|line \d+: +\d+ (?:Killed|Terminated)
    EXIT STRING: (?:Killed|Terminated)|killed by signal: (?:Killed|Terminated)|srun: error: Timed out waiting for job step to complete
  after: being-stopped

ending-with-the-job:
  role: noise
  match: |
    Horovod has been shut ?down|Horovod background loop uncaught|srun: error: \S+: tasks? [\d,-]+: |Primary job +terminated
    processes exited with non-zero|BAD TERMINATION OF|noticed that process rank|Connection (?:closed|reset) by (?:remote )?peer
  after: job-ended

host-memory:
  like: out-of-memory
  role: symptom
  match: |
    DataLoader worker \(pid.*killed by signal: Killed|DefaultCPUAllocator: (?:can't allocate|not enough) memory
    OSError: \[Errno 12\] Cannot allocate memory|(?:^|[\s:.])(?-i:(?:_Array)?MemoryError)(?::|\s*$)|what\(\): +std::bad_alloc
  not_after: [building]
