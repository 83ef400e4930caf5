# Slurm or PBS refuses a job or a step, or can't start it. Slurm's texts are in slurm_errno.c and slurm_opt.c.

options-conflict:
  kind: job-step
  match: |
    (?:SLURM_MEM_PER_NODE|--mem-per-gpu) are mutually exclusive
    CPU binding outside of job step allocation|Unable to satisfy cpu bind request|Unable to layout tasks on given cpus
    cpus.per.task set by two different environment variables|You can not have --tres-per-task=cpu.* and -c
    ([\w-]+) is mutually exclusive with --ntasks-per-gpu
    \b(?:srun|sbatch|salloc): (?:fatal|error): .*(?:mutually exclusive|is incompatible with --|environment variable conflicts with)
    Expired or invalid job \d+|Slurm job \d+ has expired|Unable to confirm allocation for job
    resource allocator expects to find the following environment
  cause: >-
    The step's options contradict each other or its job. The launcher also takes options from SLURM_ variables, which a
    shell or a job keeps from the job in which it was started.
  fix: |
    <on CPU bind|given cpus>Unset SLURM_CPU_BIND and its kin before sbatch, or: srun --cpu-bind=none ...
    <on per_task set|per-task set|tres-per-task>unset SLURM_TRES_PER_TASK
    <on MEM_PER|mem-per>unset SLURM_MEM_PER_CPU SLURM_MEM_PER_GPU SLURM_MEM_PER_NODE
    <on ntasks-per-gpu>Leave out --ntasks-per-gpu, and: unset SLURM_NTASKS_PER_GPU
    <on expired|confirm allocation|resource allocator>To run outside that job: unset SLURM_JOB_ID SLURM_JOBID
    <else>Leave out one of the two that the message names, or unset its variable (env | grep ^SLURM_).
  example: "srun: fatal: SLURM_MEM_PER_CPU, SLURM_MEM_PER_GPU, and SLURM_MEM_PER_NODE are mutually exclusive."

step-waits:
  kind: job-step
  role: suspect
  match: step creation (?:temporarily|still) disabled, retrying|Unable to create step for job.*Requested nodes are busy
  unless_seen: [step-created]
  cause: srun waits, because another step holds the job's CPUs, memory or GPUs, such as an `srun --pty` shell or an outer srun.
  fix: |
    Let the steps share: export SLURM_OVERLAP=1
    For steps side by side, give each its own share: srun --exact --mem=4G --gpus=1 ...
  example: "srun: Job 4711 step creation temporarily disabled, retrying (Requested nodes are busy)"

step-started-late:
  role: noise
  match: step creation (?:temporarily|still) disabled, retrying

request-does-not-fit:
  kind: job-step
  match: |
    Unable to create (?:job )?step.*(?:Memory required|Requested node configuration is not|more threads per core|specification invalid)
    srun: error: Only allocated \d+ nodes asked for|srun: error: You asked for \d+ tasks but
    Memory required by task is not available|Requested more tasks than available processors
    Invalid generic resource \(gres\)|Invalid Trackable RESource|Insufficient GRES available|Invalid GRES specification
    Requested GRES option unsupported|Duplicate generic resource
    Requested time limit is invalid|Memory specification can not be satisfied|CPU count per node can not be satisfied
    Node count specification invalid|Requested partition configuration not available|Job (?:violates queue and/or server|exceeds queue) resource limits
    (?:CPU|Task) count specification invalid|Requested nodes not in this partition|Invalid job array specification
  look: request
  cause: More nodes, tasks, cores, memory, GPUs or time were asked for than the job, the partition or your limits allow.
  fix: |
    <on step|allocated|asked for>Give srun no sizes of its own, or compare them with the job's: scontrol show job <job>
    <on accounting/QOS>See your limits: sacctmgr show qos; sacctmgr show associations user=$USER
    <on queue>See the queues' limits: qstat -Qf
    <else>Lower --time, --mem, --cpus-per-task, --nodes or --gres to what the partition has: sinfo -o '%P %l %m %c %D %G'
    <on node configuration>If all of it fits, ask with --cpus-per-task in place of --cpus-per-gpu, and leave out --constraint.
  example: "srun: error: Unable to create step for job 4711: Memory required by task is not available"

more-than-the-job-has:
  like: request-does-not-fit
  kind: not-enough-slots
  match: More processors requested than permitted|Requested node configuration is not available|Job violates accounting/QOS

job-refused:
  kind: job-step
  match: |
    Invalid account or account/partition|Invalid qos specification|Invalid partition name specified|invalid partition specified
    No partition specified or system default|group not permitted to use this partition|Invalid feature specification
    qsub: (?:Unknown queue|Unauthorized Request|Access to queue is denied)|Access denied to requested reservation
    Requested reservation (?:is invalid|not usable now)|Invalid (?:license|wckey|preferred feature) specification
    Batch script contains DOS line breaks|This does not look like a batch script|Batch script is empty
    Could not establish a configuration source|s_p_parse_file: (?:unable to|cannot) stat\w* file \S*slurm\.conf
    \b(?:srun|sbatch|salloc): (?:error|fatal): (?:ClusterName needs to be specified|Unable to process configuration file)
    \b(?:srun|sbatch|salloc): error: .*(?:Required (?:node|partition) not available|Partition in DOWN state|System submissions disabled)
    Job can not start due to maintenance reservation|Job dependency problem|Circular job dependency
    Step limit reached for this job|Too many job steps on node|Could not open std(?:out|err) file
  cause: The scheduler refused the job or its step, for the reason in this line.
  fix: |
    <on batch script>Make the script's first line #!/bin/bash, and convert its line ends: dos2unix job.sh
    <on configuration source|slurm.conf|ClusterName|configuration file>Use the site's own srun, or set SLURM_CONF. Off the cluster or in a container, use mpirun.
    <on not available|DOWN|disabled|maintenance>Take other nodes, or a --time that ends before any maintenance: sinfo -R; scontrol show reservation
    <on dependency>Take the id from `sbatch --parsable`, and use it while squeue still lists that job.
    <on step limit|job steps>Put the loop inside one srun, or use a job array.
    <on could not open>Create the folder of <file> before submitting, on a file system that the nodes share.
    <else>Name an --account, --partition and --qos that you may use: sacctmgr show associations user=$USER; sinfo -o '%P %f' (with PBS: qstat -Q)
  example: "sbatch: error: Batch job submission failed: Invalid account or account/partition combination specified"

controller-unreachable:
  kind: job-step
  role: symptom
  match: |
    \b(?:srun|sbatch|salloc): error: .*(?:Unable to contact slurm controller|Socket timed out on send/recv|Zero Bytes were transmitted)
    \b(?:srun|sbatch|salloc): error: .*(?:Protocol authentication error|Invalid (?:authentication|job) credential|credential expired|Munge (?:en|de)code failed)
    \b(?:srun|sbatch|salloc): error: .*(?:Incompatible versions of client and server|Header lengths are longer)
    \b(?:srun|sbatch|salloc): error: .*(?:Insane message length|I/O stream version number error|controller (?:is )?in standby mode)
  cause: srun or sbatch can't talk to Slurm's daemons. They are down or overloaded, or hosts differ in clocks, keys or versions.
  fix: "Try again. If it lasts, give an admin this line and the output of: scontrol ping; munge -n | unmunge; srun --version"
  example: "srun: error: Unable to allocate resources: Unable to contact slurm controller (connect failure)"

fewer-tasks-than-nodes:
  kind: job-step
  role: suspect
  severity: warning
  match: can't run \d+ processes on \d+ nodes, setting nnodes|can't honor --ntasks-per-node set to
  cause: The numbers of tasks and nodes contradict each other, so Slurm lays the ranks out in another way than was asked.
  fix: Give --nodes and --ntasks-per-node, and leave out --ntasks (-n), or make it their product.
  example: "srun: Warning: can't run 1 processes on 2 nodes, setting nnodes to 1"

nodes-cannot-reach-srun:
  kind: network
  role: symptom
  match: |
    srun: error: timeout waiting for task launch|error: connect io: |Slurmd could not connect IO
    Task launch for \S+ failed on node.*(?:Communication connection|timed out|Can't find an address)
  look: node
  cause: srun and the nodes can't connect to each other. A firewall is in the way, or a host's name has the wrong address.
  fix: |
    Submit it again without that node: sbatch --exclude=<node> ...
    If all nodes fail, an admin must check NodeAddr in slurm.conf, and open slurmd's port and SrunPortRange.
  example: "srun: error: timeout waiting for task launch, started 0 of 2 tasks"

task-launch-failed:
  kind: job-step
  role: symptom
  match: |
    Job prolog failed|TaskProlog failed status|Error configuring interconnect|Failed to invoke (?:spank plugin stack|task plugins)
    Something is wrong with the boot of the nodes|srun: error: Nodes \S+ are still not ready
    Slurmd could not (?:create a batch|set up environment|fork job|set UID)|MPI plugin's pre-launch setup failed
    srun: error: (?:task \d+ launch failed|Task launch for \S+ failed on node|Application launch failed)
  look: node
  cause: >-
    A node couldn't start its tasks, so the program never ran there. The node may be faulty, or a prolog or a plug-in
    refused the step; only the node's slurmd log has the whole reason.
  fix: |
    To tell which, run a trivial step there: srun --nodelist=<node> true
    If that fails too, submit with --exclude=<node>, and tell an admin. If it works, leave out the step's options one by one.
  example: "srun: error: Task launch for StepId=4711.0 failed on node n7: Error configuring interconnect"
