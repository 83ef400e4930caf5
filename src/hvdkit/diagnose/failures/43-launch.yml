# Starting the ranks.

srun-without-pmi:
  kind: launcher-mismatch
  match: |
    appears to have been direct launched using|OMPI was not built with SLURM's PMI|PMI2?_Init failed to in(?:i)?tialize
    OPAL ERROR: (?:Unreachable|Not initialized|Error|Not found|Not supported) in file \S*(?:pmix|ext)\w*\.c
    A version of PMIx was detected that is too old|PMI is not initialized|(?:getting local rank|pmix init) failed
    PMIx_Init failed for the following reason
  cause: This Open MPI can't talk to the launcher that started it. Under srun it needs PMIx, in a compatible version.
  fix: &right-pmi |
    See what srun offers: srun --mpi=list
    Open MPI needs srun --mpi=pmix; Intel MPI, MVAPICH and MPICH need --mpi=pmi2. Or use that MPI's own mpirun.
    It must be the MPI that Horovod and mpi4py were built with (which -a mpirun); Open MPI must be built --with-pmix for srun.
    To test a choice: hvdkit doctor --launcher 'srun --mpi=pmix'
  example: The application appears to have been direct launched using "srun",

singletons:
  kind: launcher-mismatch
  match: |
    No PMIx server was reachable|singletons will be started|the launcher doesn't belong to this MPI
    suspicious MPI execution environment|PMII_singinit: execv failed|singleton init program attempted
    (?:^ *0*[1-9]\d*: |[\[,][1-9]\d*\]<stdout>:) *(?:Devices: +\['horovod/[cg]pu:0'\]|Number of [CG]PUs: 1\s*$|.*\brank 0 of 1\b)
  cause: &alone >-
    The ranks never connected: each runs alone as 0 of 1 and trains a model of its own, and the job may still exit 0.
    The launcher doesn't belong to the MPI that Horovod loads.
  fix: *right-pmi
  example: No PMIx server was reachable, but a PMI1/2 was detected.

lone-runs-side-by-side:
  kind: launcher-mismatch
  match: |
    Devices: +\['horovod/[cg]pu:0'\]|Number of [CG]PUs: 1\s*$
  after: lone-run-under-way
  cause: *alone
  fix: *right-pmi
  example: |
    Devices:     ['horovod/cpu:0']
    Devices:     ['horovod/cpu:0']

lone-after-launching-many:
  kind: launcher-mismatch
  match: |
    Devices: +\['horovod/[cg]pu:0'\]|Number of [CG]PUs: 1\s*$
    \b(?:rank|proc|process)[ :=#]*0 ?(?:of|out of|/) ?1(?:[\s,;)\]]|$)
    \brank(?:\(\))?[ :=]*0[,;/| ]+(?:world.?|hvd.)?size(?:\(\))?[ :=]*1(?:[\s,;)\]]|$)
    \b(?:horovod|hvd|world)[ ._]?size(?:\(\))? *(?:is|=|:) *1(?:[\s,;)\]]|$)
  after: launched-many
  unless_seen: [several-ranks]
  cause: *alone
  fix: *right-pmi
  example: |
    + srun -n 4 python train.py
    rank 0 of 1

lone-ranks-side-by-side:
  kind: launcher-mismatch
  match: |
    \b(?:rank|proc|process|worker)[ :=#]*0 (?:of|out of) 1(?:,? (?:running )?on \S+)?\s*$
    \brank(?:\(\))?[ :=]*0[,;/| ]+(?:world.?|hvd.)?size(?:\(\))?[ :=]*1\s*$|\bsize(?:\(\))?[ :=]*1[,;| ]+rank(?:\(\))?[ :=]*0\s*$
    \b(?:horovod|hvd|world)[ ._]?size(?:\(\))? *(?:is|=|:) *1\s*$
  after: lone-rank
  cause: *alone
  fix: *right-pmi
  example: |
    Hello from rank 0 of 1
    Hello from rank 0 of 1

lone-programs-side-by-side:
  kind: launcher-mismatch
  match: |
    invalid for 1 process|(?:requires|needs) (?:exactly|at least) (?:two|2) (?:MPI )?(?:processes|ranks|tasks)
    \b(?:rank|process|task) 0 (?:out )?of 1 (?:processors|processes|ranks|tasks)\b|world, I am 0 of 1\b
  after: lone-program
  cause: *alone
  fix: *right-pmi
  example: |
    Hello world from processor n1, rank 0 out of 1 processors
    Hello world from processor n2, rank 0 out of 1 processors

abort-without-launcher:
  role: noise
  match: |
    write_line error; fd=-1 buf=:cmd=abort|PMIU_write error; fd=-1 buf=:cmd=abort
  example: "[unset]: write_line error; fd=-1 buf=:cmd=abort exitcode=1090959"

pmi-failed:
  kind: launcher-mismatch
  role: symptom
  match: |
    PMI[2x]?_(?:Init|Job_GetId|KVS_\w+|Get_\w+|Barrier|Info_\w+) failed|PMI_Init error|unable to init PMI
    mpi/pmi2: (?:invalid|failed|no value|value not|request not)|pmi2: invalid client request|Unable to get entry from the PMI
    write_line error; fd=|Unable to write to PMI_fd|unrecognized PMI command|could not find any (?:available )?PMI|_pmi_\w+:.*(?:failed|Unable)
    PMIX ERROR: (?:PMIX_ERR_)?(?:UNREACH\w*|NOT.(?:FOUND|SUPPORTED)|INIT|ERROR|BAD.PARAM|INVALID.\w+|NO.PERMISSIONS|HANDSHAKE\S*) in file \S*(?:client|ptl_|gds_|psec)
    PMI[2x]? (?:init|initialization|version detection) failed|orte_ess_init failed|ompi_rte_init failed
    Unable to start a daemon on the local node|Fatal error in PMIx? init|unsupported PMI version|PMI version mismatch
    It looks like MPI runtime init failed for some reason
  cause: >-
    MPI can't start, because it gets no usable answer from the launcher. The two use different process-management
    interfaces (PMI) or versions, or MPI is being started a second time, by the rank or by one of its child processes.
  fix: *right-pmi
  example: "slurmstepd: error: mpi/pmi2: invalid client request"

horovodrun-without-open-mpi:
  kind: launcher-mismatch
  match: |
    Unknown MPI implementation given in output|horovod(?:run)? (?:convenience script )?(?:does not find an installed|currently only supports) (?:Open )?MPI
    Was unable to run mpirun --version|Open MPI not found in output of mpirun|horovod does not find the jsrun
  cause: horovodrun finds no mpirun that it knows. It supports Open MPI, Spectrum MPI, Intel MPI and some MPICHs.
  fix: |
    Load the MPI that Horovod was built with, and start the ranks without horovodrun: mpirun -n 4 python train.py
    To write a job script for this site: hvdkit job --nodes 2 -- python train.py
  example: "Unknown MPI implementation given in output of mpirun --version:"

foreign-options:
  kind: launcher-mismatch
  match: |
    (?:unrecognized|unknown) (?:argument|option):? ["']?-*(?:allow-run-as-root|mca|tag-output|map-by|bind-to|oversubscribe|x|H|ppn|genv|genvall|launcher|prepend-rank)\b["']?\s*$
    match_arg .*unrecognized argument|mpi(?:run|exec)\S*: Error: unknown option|An unrecognized option was included on the \w+ command line
  if_seen: [launched]
  cause: The launcher on PATH belongs to another MPI, or another version, than these options were written for.
  fix: |
    See which one it is: which -a mpirun; mpirun --version
    Then load the MPI that Horovod was built with. To compare the two MPIs: hvdkit doctor
  example: "[mpiexec@n1] match_arg (utils/args/args.c:159): unrecognized argument allow-run-as-root"

more-than-the-job-has:
  kind: not-enough-slots
  match: |
    More processors requested than permitted|Requested node configuration is not available|Job violates accounting/QOS
  cause: More tasks, cores, memory or GPUs were asked for than the job, the partition's nodes or your limits allow.
  fix: |
    Compare the request with the nodes and your limits: sinfo -o '%P %c %m %G'; sacctmgr show qos
    Inside a job, srun's --ntasks times --cpus-per-task must fit the job's own (scontrol show job <job>).
  example: "srun: error: Unable to create step for job 4711: More processors requested than permitted"

slots:
  kind: not-enough-slots
  match: |
    not enough slots|All nodes which are allocated for this job are already filled|Requested more processes \(\d+\) than
    number of processes exceeds the allocated|has requested more (?:processes|cpus per process)
    Your job has requested a conflicting number of processes|There are no allocated resources for the application
    is greater than number of GPUs per host
    More processes were requested than there are
    Process number should not be larger than total available|not enough available slots|Your job failed to map
  cause: More ranks, cores or hosts were asked for than the allocation or the host list has. Open MPI counts cores, not threads.
  fix: |
    Ask the scheduler for as many tasks as ranks (#SBATCH --ntasks-per-node=4), or give each host's slots: -H n1:4,n2:4
    To count hardware threads: mpirun --use-hwthread-cpus ...; to share cores on purpose: mpirun --oversubscribe ...
  example: There are not enough slots available in the system to satisfy the 2 slots

cluster-too-small:
  kind: not-enough-slots
  match: |
    Placement group creation timed out|Timed out waiting for (?:Spark tasks to start|minimum number of slots)
    Please check that you have enough resources|Barrier execution mode does not allow run a barrier stage that requires more
  cause: Spark or Ray can't run all of Horovod's workers at once, or not within the time limit.
  fix: Ask for no more workers than there are free cores and GPUs. On a slow cluster, raise start_timeout or timeout_s.
  example: "Exception: Timed out waiting for Spark tasks to start. Please check that you have enough resources"

more-ranks-than-gpus:
  kind: not-enough-slots
  role: symptom
  match: |
    invalid device ordinal|'visible_device_list' listed an invalid (?:GPU|Device) id
  cause: &gpus >-
    A rank picked its GPU by local rank, and there is no such GPU: the node has more ranks than GPUs, or each rank is
    allowed to see only one GPU.
  fix: &gpus-fix |
    Start one rank per GPU, and let each see all GPUs: srun --ntasks-per-node=4 --gpus-per-node=4 --gpu-bind=none
  example: "RuntimeError: CUDA error: invalid device ordinal"

gpu-list-too-short:
  kind: not-enough-slots
  role: symptom
  match: "IndexError: list index out of range"
  after: picking-gpu
  cause: *gpus
  fix: *gpus-fix
  example: |
    tf.config.set_visible_devices(gpus[hvd.local_rank()], 'GPU')
    IndexError: list index out of range

remote-program:
  kind: worker-environment
  match: |
    \b(orted|prted|hydra_pmi_proxy|hydra_bstrap_proxy|pmi_proxy|mpispawn): (?:command not found|not found|No such file|Permission denied)
    command not found: (orted|prted)|execve\(\): \S*?([\w.-]+): No such file|execvp error on file \S*?([\w.-]+) \(No such
    \brank: (?:line )?\d+: (?:exec: )?\S*?([\w.-]+): (?:not found|No such file)
    unable to run (bstrap_proxy) on .*exit code 32512
    was not able to find the executable "(orted|prted)" in
  cause: A host that was to run ranks doesn't have <name>, or not on its PATH. A remote shell doesn't load your modules.
  fix: &same-everywhere |
    Keep MPI and the environment on a file system that all hosts share. In a Slurm job, use srun. Otherwise:
    $(which mpirun) -x PATH -x LD_LIBRARY_PATH ... $(which python) train.py
  example: "bash: orted: command not found"

remote-file:
  kind: worker-environment
  match: |
    was unable to find the specified executable file|unable to launch the specified application as it could not
    \bpython[\d.]*: (?:command not found|not found|No such file or directory|can't open file|error while loading shared)
    Error while finding module specification for 'horovod|Cannot run program "\S*python
    Python in worker has different version|unable to change to wdir
    problem with execution of \S+ +on |execve\(\): bad interpreter|bin/env: .?python[\d.]*.?: No such file
    HYDU_create_process.*execvp error \(No such
  if_seen: [launched]
  cause: A host that was to run ranks lacks the program, the script, the folder or the Python that the launcher has.
  fix: *same-everywhere
  example: mpirun was unable to find the specified executable file, and therefore

remote-key:
  kind: worker-environment
  match: |
    refuses to work without the job's (?:key|token)|refused this rank's token|is not signed with this job's key|Security error: digest did not match
    unsupported pickle protocol|Illegal host hash provided|Can't get attribute '\w+' on <module '(?:cloudpickle|horovod|pyspark)
  cause: The launcher and a worker run different installations of Horovod or Python.
  fix: *same-everywhere
  example: Horovod's store refuses to work without the job's key, and HOROVOD_SECRET_KEY holds none.

called-twice:
  kind: mpi-threads
  match: |
    function was called (?:after MPI_FINALIZE|before MPI_INIT)|Attempting to use an MPI routine .*(?:before|after) (?:init|final)
    this process has attempted to initialize|MPI_FINALIZE was invoked (?:multiple times|before MPI)
    Cannot call MPI_INIT or MPI_INIT_THREAD more than once|Calling MPI_Init or MPI_Init_thread twice
  role: symptom
  cause: >-
    MPI was started twice, or used before its start or after its end. mpi4py and Horovod each start and end it unless
    told not to, and only hvdkit's Horovod from 0.3 on can start again after hvd.shutdown(). If the program does none of that,
    two MPI libraries are loaded, and only one was started.
  fix: |
    Before `from mpi4py import MPI`: import mpi4py; mpi4py.rc.initialize = False; mpi4py.rc.finalize = False
    Then call hvd.init() once, before any other use of MPI. To look for a second MPI: hvdkit doctor
  example: "*** The MPI_Comm_rank() function was called before MPI_INIT was invoked."

thread-level:
  kind: mpi-threads
  role: suspect
  match: |
    initialized without multi-threading support|(?:does not|doesn't) support MPI_THREAD_MULTIPLE|MPI_THREAD_MULTIPLE.* (?:is )?not (?:supported|available|provided)
    Process to core binding is enabled and OMP_NUM_THREADS|MPI multi-threading (?:is )?not supported|requested thread level.*not
    Error parsing CPU mapping string|assert hvd\.mpi_threads_supported\(\)|MPI_THREAD_MULTIPLE.*MV2_ENABLE_AFFINITY
    (?:could not|cannot|unable to|failed to|did not) (?:achieve|provide|get|obtain|support) .*THREAD_MULTIPLE|thread (?:support )?level .*(?:lower|less) than
  cause: >-
    MPI doesn't grant MPI_THREAD_MULTIPLE, or pins the rank to one core, while Horovod calls it from a thread of its own.
  fix: |
    With mpi4py, first set: mpi4py.rc.thread_level = "multiple"
    With MVAPICH2: export MV2_ENABLE_AFFINITY=0
    If only Horovod calls MPI: export HOROVOD_MPI_THREADS_DISABLE=1
  example: MPI has already been initialized without multi-threading support (MPI_THREAD_MULTIPLE).
