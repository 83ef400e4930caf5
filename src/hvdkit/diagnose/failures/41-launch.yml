# Starting the ranks. From the help-*.txt files of Open MPI, PRRTE and PMIx, and from Hydra.

as-root:
  kind: run-as-root
  match: has detected an attempt to run as root|Running a[st] root is \*strongly\* discouraged
  cause: Open MPI refuses to run as root, which is the usual user in a container.
  fix: "Run as another user; or allow it, with --allow-run-as-root or: export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"
  example: mpirun has detected an attempt to run as root.

temporary-folder:
  kind: temporary-folder
  match: |
    call to mkdir was unable to create the desired directory|orte_session_dir failed|prte_session_dir failed
    ORTE_ERROR_LOG: .* in file \S*session_dir\.c|P(?:RTE|MIX) ERROR: .* in file \S*session_dir\.c|Unable to create the sub-directory
    location for the temporary directories required by|PMIx server was unable to setup a rendezvous|listener thread failed to start
    No usable temporary directory found|mpi/pmix\w*: .*Cannot create (?:directory|pmix tmpdir)
    restriction for Unix's socket's path-length|PMIx has detected a temporary directory name that results|AF_UNIX path (?:too long|length cannot exceed)
    ORTE_ERROR_LOG: .* in file \S*oob_usock_component\.c|Unix socket name exceeded maximum length
  outranks: [wrong-interface]
  cause: The launcher's temporary folder must exist on each node, be your own, local and writable, and have room and a short path.
  fix: |
    <on shared memory BTL|shared-memory backing|shared memory init>If /dev/shm is full, make it larger (docker run --shm-size=1g), or: export OMPI_MCA_btl_vader_backing_directory=/tmp
    Use a short, writable folder on each node's own disk: export TMPDIR=/tmp
  example: "A call to mkdir was unable to create the desired directory:"

temporary-folder-warning:
  like: temporary-folder
  role: suspect
  severity: warning
  match: Open MPI will create a shared memory backing file in a|Unable to create TMPDIR \[

shared-memory-file:
  like: temporary-folder
  role: symptom
  match: system call failed during (?:(?:vader|sm) )?shared memory (?:BTL )?init|not enough space for \S+ \(the shared-memory backing

host-not-set-up:
  kind: worker-environment
  match: |
    plm_[rs]sh_agent" was set to a path|No available launching agents were found|orte_plm_base_select failed|execvp error on file \S*\bssh \(No such
    Open MPI was unable to obtain the username|The user \(\d+\) is unknown to the system|No user exists for uid|getpwuid\(\): uid not found
    execve\(\): \S+ (?:Permission denied|Exec format error)|execvp error on file \S+ \((?:Permission denied|Exec format)
    tried to fork a new process via the "execve" system call but
    refuses to work without the job's (?:key|token)|refused this rank's token|is not signed with this job's key|Security error: digest did not match
    unsupported pickle protocol|Illegal host hash provided|Can't get attribute '\w+' on <module '(?:cloudpickle|horovod|pyspark)
    \brank: (?:line )?\d+: (?:exec: )?\S+ (?:cannot execute: )?Permission denied|Horovod: no job key arrived
  cause: A host lacks something that the launcher needs there.
  fix: |
    <on sh_agent|launching agents|plm_base|ssh (>Install ssh; or, on a single host: export OMPI_MCA_plm=isolated PRTE_MCA_plm_ssh_agent=false
    <on uid|username|The user>Your user id has no name there. Add it to a container's /etc/passwd, or have the node's LDAP checked.
    <on Permission denied|Exec format|fork a new process>Start a script through its interpreter, as in `python train.py`.
    <else>Run the launcher and all workers from one installation of Horovod and Python, on a file system that all hosts share.
  example: The value of the MCA parameter "plm_rsh_agent" was set to a path

bad-host-list:
  kind: not-enough-slots
  match: |
    was unable to open the hostfile|detected a (?:parse error|bad parameter) in the hostfile|unable to open host file
    hostfile was provided that contains (?:at least one node not|multiple definitions)|Invalid host input, please make sure
    requested hosts (?:is|are) not included in the current allocation|error parsing (?:hostfile|machinefile)
    Different slots in -hosts parameter are not supported
    More than one hostfile was passed|A relative host was (?:improperly )?specified
    There are no available nodes allocated to this job|No nodes are available for this job
  cause: The launcher can't read the list of hosts, or the list names hosts that aren't in the job.
  fix: |
    Inside a job, leave out -H and --hostfile: the launcher asks the scheduler.
    Otherwise write -H n1:4,n2:4, or lines of `n1 slots=4` for Open MPI and horovodrun, and of `n1:4` for Hydra.
  example: "Open RTE was unable to open the hostfile:"

binding-refused:
  kind: not-enough-slots
  match: |
    would result in binding more|bind that would require binding|we found no available cpus|would have required more cpus than
    tried to bind a new process, but|request was made to bind a process, but at least one node|request was made to bind to \w+, but an appropriate
    hwloc_set_cpubind returned|MV2_ENABLE_AFFINITY: oversubscribed cores
    A request for multiple cpus-per-proc was given|No (?:bindable )?objects of the specified type were
    An invalid physical processor id was returned|Open MPI tried to bind memory for a new process but
    CPUs in more than one package|failed to map because the resulting process placement
  cause: The launcher can't bind the ranks as asked. A rank's cores must exist in the job and, for Open MPI 5, lie in one socket.
  fix: |
    <on MV2_>export MV2_ENABLE_AFFINITY=0
    <else>In place of your own placement options: mpirun --map-by slot --bind-to none ...
  example: A request was made to bind to that would result in binding more

shell-not-set-up:
  like: no-such-module
  role: suspect
  severity: warning
  match: |
    \b(?:module|conda): (?:command )?not found|Run 'conda init' before 'conda activate'
    shell has not been properly configured to use 'conda activate'

no-such-module:
  kind: worker-environment
  role: suspect
  match: |
    Unable to locate a modulefile for|The following module\(s\) are unknown|exist but cannot be loaded as requested
    error: the module horovod\S* did not load
  look: python
  cause: The job's shell lacks a module, conda or the launcher, so the job doesn't get its environment.
  fix: |
    <on module: |conda>Start the script with `#!/bin/bash -l`. Before `conda activate`, source conda's etc/profile.d/conda.sh.
    <on modulefile|module(s)|cannot be loaded|did not load>Look up its name, and what must be loaded first: module spider NAME (without Lmod: module avail NAME)
    <else>In the job's script, load the module or activate the environment that has the launcher.
  example: 'Lmod has detected the following error: The following module(s) are unknown: "horovod"'

no-launcher:
  like: no-such-module
  match: '\b(srun|mpirun|mpiexec|horovodrun): (?:command )?not found|(SLURM) process starter for Open ?MPI was unable to locate'
  not_after: [building]

hydra-proxy-not-started:
  like: daemons-not-started
  kind: network
  role: symptom
  match: |
    unable to run (?:bstrap_)?proxy on \S+ \(pid \d+, exit code (?:256|768|65280|[1-9]\d?)\)|unable to connect from "|unable to connect to server \S+ at port
    HYDU_sock_connect \S*\d+\): connect error
  outranks: [cannot-connect]

rank-not-started:
  like: too-many-files
  role: suspect
  match: was unable to start the specified application as it encountered an

bad-mca-value:
  like: bad-placement
  role: suspect
  match: |
    An invalid value was supplied for an (?:enum|MCA) variable|MCA framework parameters can only take a single negation
    has detected multiple instances of an MCA param being|MCA parameter has been listed multiple times|Both TCP interface include and exclude lists were

bad-placement:
  kind: launcher-mismatch
  match: |
    The specified (?:mapping|binding|ranking) policy is not recognized|Conflicting directives for \w+ policy are causing
    The (?:mapping request|map-by directive) contains (?:an unrecognized|a pattern that)
  cause: Open MPI doesn't know this value of an option, or was given two that contradict each other.
  fix: |
    <on policy|mapping request|map-by>In place of your own placement options: mpirun --map-by slot --bind-to none ...
    <else>Give each MCA setting once, with one ^ at most (btl=^openib,ofi), and _if_include or _if_exclude but not both. See also: env | grep _MCA_
  example: "The specified mapping policy is not recognized:"

pmix-store:
  like: pmix-security
  role: symptom
  match: 'PMIX ERROR: .* in file \S*(?:gds_(?:ds|shmem)|dstore|pmix_shmem|pmix_esh)\w*\.c'
  outranks: [pmi-failed]

pmix-exchange-timed-out:
  kind: network
  role: symptom
  match: 'mpi/pmix\w*: .*(?:collective timeout|Cannot establish (?:direct|the) connection|Cannot send (?:message|data)|send failed, rc=)'
  cause: Slurm's PMIx couldn't finish an exchange between the nodes. One was slow to start its ranks, or can't be reached.
  fix: "Allow more time, and use Slurm's own connections: export SLURM_PMIX_TIMEOUT=900 SLURM_PMIX_DIRECT_CONN=false"
  example: "slurmstepd: error: mpi/pmix_v4: pmixp_coll_ring_reset_if_to: n1 [0]: pmixp_coll_ring.c:741: 0x14a0: collective timeout seq=0"

torch-without-its-launcher:
  kind: launcher-mismatch
  match: 'using env:// rendezvous: environment variable (\w+) expected'
  cause: The script starts torch.distributed, which needs <name>. A bare srun or mpirun doesn't set it.
  fix: |
    Have the job's script written for you, which sets it on every rank: hvdkit job --nodes 2 -- python train.py
    Don't put torchrun behind srun yourself: without --nnodes and one --rdzv-endpoint, each node trains its own copy.
  example: "ValueError: Error initializing torch.distributed using env:// rendezvous: environment variable RANK expected, but not set"

wrong-pmi:
  kind: launcher-mismatch
  match: |
    appears to have been direct launched using|OMPI was not built with SLURM's PMI|PMI2?_Init failed to in(?:i)?tialize
    OPAL ERROR: (?:Unreachable|Not initialized|Error|Not found|Not supported) in file \S*(?:pmix|ext)\w*\.c
    A version of PMIx was detected that is too old|PMI is not initialized|(?:getting local rank|pmix init) failed
    PMIx_Init failed for the following reason
    Couldn't find the specified plugin name for mpi/|cannot (?:find|create) mpi (?:plugin|context) for|invalid MPI (?:plugin name|type)
    mpi/pmix\w*: .*(?:can ?not load PMIx library|incorrect PMIx library version)|Cannot resolve acceptable MPI plugin
    PMI server not found|Please set I_MPI_PMI_LIBRARY|I_MPI_PMI_LIBRARY.*(?:cannot|could not|unable to) (?:open|load)
    MPI startup\(\): Error: Could not open \S*pmi
    No PMIx server was reachable|singletons will be started|the launcher doesn't belong to this MPI
    suspicious MPI execution environment|PMII_singinit: execv failed|singleton init program attempted
    which is no longer loaded\. Under another MPI's launcher|Horovod's back end would run alone
  look: launcher
  cause: >-
    The launcher and the MPI have no process-management interface (PMI) in common, so the ranks abort, or each runs
    alone as 0 of 1.
  fix: &wrong-pmi |
    <on direct launched|OPAL ERROR|SLURM's PMI|PMIx server>If `srun --mpi=list` has it: srun --mpi=pmix ...
    <on I_MPI_PMI|MPI startup>Set I_MPI_PMI_LIBRARY to Slurm's libpmi2.so, and use srun --mpi=pmi2; under mpirun, unset it.
    <else>Under srun, Open MPI needs --mpi=pmix, and other MPIs --mpi=pmi2; `srun --mpi=list` shows what there is.
    <on direct launched|plugin name>For PMIx, both Open MPI and Slurm must be built --with-pmix.
    Or use the mpirun of the MPI that Horovod was built with. To test a choice: hvdkit doctor --launcher 'srun --mpi=pmix'
  example: The application appears to have been direct launched using "srun",

trains-alone:
  kind: launcher-mismatch
  match: 'Horovod: rank \d+ of \d+ on \S+ trains alone'
  cause: These ranks never joined the others, so each trained a model of its own. The job may still have exited with 0.
  fix: |
    Call hvd.init() or torch.distributed.init_process_group(). Give Lightning's Trainer num_nodes and devices.
    In a shell script, put python in place of torchrun. Without a usable GPU: export ACCELERATE_USE_CPU=true
    If the ranks are meant to be independent: export HOROVOD_CHECK_REPLICAS=0
  example: "1: Horovod: rank 1 of 2 on node2 trains alone: it has taken a step, but not joined the other ranks."

lone-ranks:
  kind: launcher-mismatch
  match: |
    Devices: +\['horovod/[cg]pu:0'\]|Number of [CG]PUs: 1\s*$|invalid for 1 process|world, I am 0 of 1\b
    \b(?:rank|proc|process|task|worker)[ :=#]*0 ?(?:of|out of|/) ?(?:size:? )?1(?:[\s,;:)\]]|\.?$|\. )
    \brank(?:\(\))?[ :=]*0[,;/| ]+(?:local.rank[ :=]*0[,;/| ]+)?(?:world.?|hvd.)?size(?:\(\))?[ :=]*1(?:[\s,;)\]]|\.?$)
    \b(?:horovod|hvd|world)[ ._]?size(?:\(\))? *(?:is|=|:) *1(?:[\s,;)\]]|\.?$)|\bsize(?:\(\))?[ :=]*1[,;| ]+rank(?:\(\))?[ :=]*0\s*$
    (?:requires|needs) (?:exactly|at least) (?:two|2) (?:MPI )?(?:processes|ranks|tasks)
  unless_seen: [several-ranks]
  look: launcher
  cause: >-
    Several processes each run alone as 0 of 1, so each trains a model of its own, and the job may still exit 0. That
    happens when the launcher doesn't belong to the MPI that Horovod loads.
  fix: *wrong-pmi
  example: |
    Hello from rank 0 of 1
    Hello from rank 0 of 1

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
    PMI[2x]?_(?:Init|Job_GetId|KVS_\w+|Get_\w+|Barrier|Info_\w+) returned|MPIR_pmi_init\(\d+\)
  look: launcher
  cause: >-
    MPI gets no usable answer from the launcher. The two may have no process-management interface (PMI) in common, or
    differ in version, or MPI may be started a second time, by the rank or by a child process.
  fix: *wrong-pmi
  example: "slurmstepd: error: mpi/pmi2: invalid client request"

foreign-launcher:
  kind: launcher-mismatch
  match: |
    Unknown MPI implementation given in output|horovod(?:run)? (?:convenience script )?(?:does not find an installed|currently only supports) (?:Open )?MPI
    Was unable to run mpirun --version|Open MPI not found in output of mpirun|horovod does not find the jsrun
    Could not resolve hostname ([\w.-]+:\d+):
  look: launcher
  cause: The mpirun on PATH is missing, or belongs to another MPI or version than these options were written for.
  fix: |
    See which one it is (which -a mpirun; mpirun --version), and load the MPI that Horovod was built with.
    To write a job script for this site: hvdkit job --nodes 2 -- python train.py
  example: "Unknown MPI implementation given in output of mpirun --version:"

foreign-options:
  like: foreign-launcher
  match: |
    (?:unrecognized|unknown) (?:argument|option):? ["']?-*(?:allow-run-as-root|mca|tag-output|map-by|bind-to|oversubscribe|x|H|ppn|genv|genvall|launcher|prepend-rank)\b["']?\s*$
    match_arg .*unrecognized argument|mpi(?:run|exec)\S*: Error: unknown option|An unrecognized option was included on the \w+ command line
  if_seen: [launched]

slots:
  kind: not-enough-slots
  match: |
    not enough slots|All nodes which are allocated for this job are already filled|Requested more processes \(\d+\) than
    number of processes exceeds the allocated|has requested more (?:processes|cpus per process)
    Your job has requested a conflicting number of processes|There are no allocated resources for the application
    is greater than number of GPUs per host|More processes were requested than there are
    Process number should not be larger than total available|not enough available slots|Your job failed to map
  look: slots
  cause: More ranks, cores or hosts were asked for than the allocation or the host list has. Open MPI counts cores, not threads.
  fix: |
    In a job, ask for a task for each rank (--ntasks-per-node); elsewhere, give each host's slots, as in -H n1:4,n2:4.
    To count hardware threads, add --use-hwthread-cpus; to share cores on purpose, --oversubscribe.
  example: There are not enough slots available in the system to satisfy the 2 slots

cluster-too-small:
  kind: not-enough-slots
  match: |
    Placement group creation timed out|Timed out waiting for (?:Spark tasks to start|minimum number of slots)
    Please check that you have enough resources|Barrier execution mode does not allow run a barrier stage that requires more
    Failed to execute discovery script|Cannot run in fault tolerance mode with fewer|No hosts from previous set remaining|One of --host-discovery-script, --hosts
  cause: Spark, Ray or an elastic job can't get all of its workers, or not in time.
  fix: |
    <on discovery|hosts>Make the --host-discovery-script executable, and have it print one HOST:SLOTS a line.
    <else>Ask for no more workers than there are free cores and GPUs. On a slow cluster, raise start_timeout or timeout_s.
  example: "Exception: Timed out waiting for Spark tasks to start. Please check that you have enough resources"

more-ranks-than-gpus:
  kind: not-enough-slots
  role: symptom
  match: invalid device ordinal|'visible_device_list' listed an invalid (?:GPU|Device) id
  look: gpus
  cause: A rank picked a GPU that it can't see. The node has more ranks than GPUs, or each rank is allowed only one GPU, or none.
  fix: |
    To see which, run with the same launcher: sh -c 'echo $(hostname) $CUDA_VISIBLE_DEVICES'
    Start one rank per GPU, and let each see all: with Slurm, --gpus-per-node and --gpu-bind=none, not --gpus-per-task.
  example: "RuntimeError: CUDA error: invalid device ordinal"

gpu-list-too-short:
  like: more-ranks-than-gpus
  role: symptom
  match: "IndexError: list index out of range"
  after: picking-gpu

remote-file:
  kind: worker-environment
  match: |
    was unable to find the specified executable file|unable to launch the specified application as it could not
    \bpython[\d.]*: (?:command not found|not found|No such file or directory|can't open file|error while loading shared)
    Error while finding module specification for 'horovod|Cannot run program "\S*python
    Python in worker has different version|unable to change to wdir
    execve\(\): bad interpreter|bin/env: .?python[\d.]*.?: No such file
    HYDU_create_process.*execvp error \(No such
  if_seen: [launched]
  look: python
  cause: A host that was to run ranks doesn't find the program, the script, the folder or the Python that it was given.
  fix: |
    <on Executable:>The launcher took the word after "Executable:" for the program. If that is your script, put python before it, and quote each option that starts with ^.
    Keep the environment and the script on a file system that all hosts share, and give full paths: $(which mpirun) -x PATH -x LD_LIBRARY_PATH ... $(which python) train.py
  example: mpirun was unable to find the specified executable file, and therefore

called-twice:
  kind: mpi-threads
  role: symptom
  match: |
    function was called (?:after MPI_FINALIZE|before MPI_INIT)|Attempting to use an MPI routine .*(?:before|after) (?:init|final)
    this process has attempted to initialize|MPI_FINALIZE was invoked (?:multiple times|before MPI)
    Cannot call MPI_INIT or MPI_INIT_THREAD more than once|Calling MPI_Init or MPI_Init_thread twice
  cause: >-
    MPI was started twice, or used before its start or after its end; mpi4py and Horovod each start and end it. If the
    program does none of that, two MPI libraries are loaded.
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
  cause: MPI doesn't grant MPI_THREAD_MULTIPLE, or pins the rank to one core, while Horovod calls it from a thread of its own.
  fix: |
    With mpi4py, first set: mpi4py.rc.thread_level = "multiple"
    With MVAPICH2: export MV2_ENABLE_AFFINITY=0
    If only Horovod calls MPI: export HOROVOD_MPI_THREADS_DISABLE=1
  example: MPI has already been initialized without multi-threading support (MPI_THREAD_MULTIPLE).
