# The facts that differ between schedulers. What needs code is a method of `Scheduler`, in scheduler.py.
#
#   other_names   what a site file may also call it
#   version       a command, and a pattern that only this scheduler prints in answer. Rows are tried in order.
#   without_version  tried where no scheduler tells its version: the command is there, the variable is set, and the
#                 answer has the pattern
#   job_variable  set inside its jobs; it decides on a machine that has two schedulers
#   hosts_file    the variable that names a file with one host a line, for MPIs that don't ask the scheduler
#   setup         commands for every job, before the module is loaded
#   launcher      the scheduler's own way to start ranks. `bound` is added where each rank's share of cores is known,
#                 else `unbound`. `label` makes each line of output say which rank wrote it. A scheduler without a
#                 launcher uses the MPI's, from recipes/mpis.yml. `rank_variables` hold a rank's number in the job and on
#                 its node. `first_host` prints rank 0's host, where that may not be the one that runs the script.
#   staging       for `job --stage`: `copy_to_nodes` sends a file to every node, and `background_step` starts a command on
#                 each beside the job's ranks. Without them each node reads the archive itself.
#   avoiding_nodes  commands for an admin: `drain` takes nodes out of service, and `exclude` keeps one job off them
#   wording       what `explain --job` says in this scheduler's terms
#   reframe       the name of ReFrame's back end for it
#
# A row has `submit` if hvdkit submits jobs to that scheduler:
#   directive     what starts a line of options in a job script
#   cancel        the command that ends jobs, given their ids
#   name, time    the job's name, and its time limit in the scheduler's own units
#   size          the lines that ask for nodes, ranks and cores. {node_resources} is where the options that have no
#                 leading dash go, such as PBS's `mem=200gb`.
#   size_whole_nodes  the same for a site that doesn't say how many cores its nodes have
#   account, queue, gpus, memory, always
#                 options, as their words. `all_memory` is for a node whose memory is unknown, and `whole_cores` for
#                 one whose hardware threads the scheduler counts as CPUs.
#   joined        options that take a list, and of which only the last counts if one is given twice
#   network       the option that takes requests to the fast network, such as those of recipes/fabrics.yml
#   script_start  the first commands of a script from `hvdkit job`; ReFrame has its own
#   node_sizes_are_limits  whether what it tells of a queue's nodes is the most that a job can get, not only a default
#   default_queue_variable  where it has one, a site that lists no partitions gets that queue, or else the default one
#   backslash_escapes_in_quotes  whether a backslash in a directive must be doubled even there
# and these for the flags of `hvdkit job`:
#   output, constraint, array
#                 options, which take the place of the site's that match `unless`. A value must match `accepts`.
#   both_constraints  what joins the site's constraint and the user's
#   before_gpu_count  matches what stands before the number, in a site's own request for GPUs
#   index_variable, index_in_output, output_differs_by_task
#                 the task of a job array: in the job, in the log's name, and as a pattern for such names
#   any_option    matches the start of every option; `set_by_flags` matches those that --directive may not give
#   time_limit    `signal` has the script sent SIGUSR1 before the limit; without it, the script keeps time itself.
#                 `requeue` are a requeued job's options, `again` is the command that requeues it, and
#                 `requeues_so_far` their count. `next_output` keeps a new job from overwriting the last one's log.
# An option is left out if `unless` is found in the site's own options. A setup command is left out if `unless` is
# found in the job's options, or if `only_with` isn't.
#
# Any other row has `allocation`, for running inside a job that the user has started:
#   example       a command that gets two nodes
#   hosts         the variable that names a file whose lines start with the job's hosts; or
#   node_count    a command that prints their number
#   queue         the variable that names the job's queue

local:
  title: no scheduler
  reframe: local

slurm:
  title: Slurm
  version: {command: [sbatch, --version], pattern: '^slurm\S* \d'}
  without_version: {command: [sbatch, --version]}  # it fails where Slurm has no configuration
  job_variable: SLURM_JOB_ID
  submit:
    directive: "#SBATCH"
    cancel: scancel
    name: {words: ["--job-name={name}"]}
    time: --time={hours}:{minutes:02}:{seconds:02}
    size: ["--nodes={nodes}", "--ntasks-per-node={ranks_per_node}", "--cpus-per-task={cores_per_rank}"]
    size_whole_nodes: ["--nodes={nodes}", "--ntasks-per-node={ranks_per_node}", --exclusive]
    account: {words: ["--account={account}"], unless: '(^| )(--account|-A)'}
    queue: {words: ["--partition={queue}"], unless: '(^| )(--partition|-p)'}
    # Per node, not per task: a rank picks its GPU by number, and NCCL must see its neighbours' GPUs.
    gpus: {words: ["--gres=gpu:{gpus}"], unless: '--gres[= ]\S*gpu|--gpus-per-node'}
    memory: {words: ["--mem={memory_mib}M"], unless: &states_memory '--mem(-per-[cg]pu)?[= ]'}
    # Only the second choice: Slurm refuses it where MaxMemPerNode is less than a node has.
    all_memory: {words: [--mem=0], unless: *states_memory}
    whole_cores: {words: [--threads-per-core=1], unless: --threads-per-core|--hint}
    always:
      # srun inherits it. Otherwise it deals the ranks round the sockets, and half of them land far from their GPUs.
      - {words: ["--distribution=block:block"], unless: '(^| )(--distribution|-m)'}
    joined: [--gres, --network]
    network: --network
    script_start: ["export PYTHONUNBUFFERED=1  # or Python's lines reach the log late, and a killed job's never"]
    node_sizes_are_limits: true
    default_queue_variable: SBATCH_PARTITION
    backslash_escapes_in_quotes: true
    output: {words: ["--output={output}"], unless: '(^| )(--output|-o)'}
    constraint: {words: ["--constraint={constraint}"], unless: '(^| )(--constraint[= ]|-C ?)'}
    both_constraints: "&"
    array:
      words: ["--array={array}"]
      unless: '(^| )(--array|-a)'
      accepts: '\d+(-\d+(:\d+)?)?(,\d+(-\d+(:\d+)?)?)*(%\d+)?'
      expected: indexes such as 0-9, 1,4,7 or 0-99:2%5
    before_gpu_count: 'gpu(?::[\w.-]+)?:|--gpus-per-node[= ](?:[\w.-]+:)?'
    index_variable: SLURM_ARRAY_TASK_ID
    index_in_output: "%a"
    output_differs_by_task: '%\d*[aj]'
    any_option: "-"
    set_by_flags:
      --nodes: '--nodes|-N'
      --ranks-per-node: '--ntasks(-per-node)?[= ]|--cpus-per-task|-[nc]'
      --time: '--time[= ]|-t'
    time_limit:
      signal: ["--signal=B:USR1@{seconds}"]
      requeue: [--requeue, --open-mode=append]
      requeues_so_far: ${SLURM_RESTART_COUNT:-0}
      # The last task of an array has the array's own id, which would requeue all of its tasks.
      again: scontrol requeue "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"
  setup:
    - command: "unset SLURM_MEM_PER_CPU SLURM_MEM_PER_GPU  # srun refuses them beside --mem; an outer job may set them"
      only_with: '--mem[= ]'
  launcher:
    words: [srun, "--mpi={pmi}", "--nodes={nodes}", "--ntasks={ranks}", "--ntasks-per-node={ranks_per_node}"]
    # Since Slurm 22.05, srun doesn't inherit the job's --cpus-per-task.
    bound: ["--cpus-per-task={cores_per_rank}", --cpu-bind=cores]
    unbound: [--cpu-bind=none]
    # Without --kill-on-bad-exit, the other ranks wait for a dead one until the time limit.
    last: [--kill-on-bad-exit=1, --export=ALL]
    label: [--label]
    rank_variables: [SLURM_PROCID, SLURM_LOCALID]
    first_host: scontrol show hostnames | head -n 1
  staging:
    copy_to_nodes: [sbcast]
    background_step: [srun, --overlap, --mpi=none, "--nodes={nodes}", "--ntasks={nodes}", --ntasks-per-node=1]
  avoiding_nodes:
    drain: scontrol update NodeName='{host_list}' State=DRAIN Reason='hvdkit verify'
    exclude: sbatch --exclude='{host_list}'
  wording:
    more_memory: "#SBATCH --mem=0 takes all of each node's"
    more_time: "#SBATCH --time"
    peak_memory_of: the largest task
    keep_each_output: "To keep each attempt's output, and the reason at its end, use: #SBATCH --open-mode=append"
  reframe: slurm

pbs:
  title: PBS
  other_names: [openpbs, pbspro]
  version: {command: [qstat, --version], pattern: '^pbs_version = '}
  without_version: {command: [qstat, -Q], pattern: '^Queue .* Ext +Type'}  # a site's wrapper may hide it
  job_variable: PBS_JOBID
  hosts_file: PBS_NODEFILE
  submit:
    directive: "#PBS"
    cancel: qdel
    name: {words: [-N, "{name}"], accepts: '[A-Za-z0-9_+.][A-Za-z0-9_+.-]{0,235}', expected: "letters, digits and _+.-"}
    time: -l walltime={hours}:{minutes:02}:{seconds:02}
    size: &select ["-l select={nodes}:mpiprocs={ranks_per_node}:ncpus={cores_per_node}{node_resources}"]
    size_whole_nodes: *select
    account: {words: [-A, "{account}"], unless: '(^| )-A'}
    queue: {words: [-q, "{queue}"], unless: '(^| )-q'}
    gpus: {words: ["ngpus={gpus}"], unless: '\bngpus='}
    memory: {words: ["mem={memory_mib}mb"], unless: '\bmem='}
    always:
      # Otherwise PBS may put several of the job's chunks on one host.
      - {words: [-l, "place=scatter:excl"], unless: place=}
    script_start: ['cd "$PBS_O_WORKDIR" || exit 1']
    output:
      words: [-o, "{output}", -j, oe]
      unless: '(^| )-[oj]'
      accepts: '(?!.*%\d*[AajJxu]).+'
      expected: a file name, without Slurm's patterns such as %j
    constraint:
      words: ["{constraint}"]
      accepts: '[\w-]+=[^\s:]+(:[\w-]+=[^\s:]+)*'
      expected: a node's resources, such as cpu_type=skylake or ib=true:arch=linux
    array:
      words: [-J, "{array}"]
      unless: '(^| )-J'
      accepts: '\d+-\d+(:\d+)?(%\d+)?'
      expected: a range such as 0-9 or 0-99:2%5
    before_gpu_count: ngpus=
    index_variable: PBS_ARRAY_INDEX
    index_in_output: ^array_index^
    output_differs_by_task: '\^array_index\^|/$'
    any_option: '-|[\w-]+='
    set_by_flags:
      --nodes: '-l.*\b(select|nodes)='
      --ranks-per-node: '(mpiprocs|ncpus)='
      --time: '-l.*\bwalltime='
    time_limit:
      requeue: [-r, "y"]
      requeues_so_far: "0"
      # Only operators may use qrerun, so the script submits a copy of itself with the count raised. A range
      # whose step passes its end is an array of one task.
      again: >-
        sed "s/^requeues=.*/requeues=$((requeues + 1))/" "$0" |
        qsub ${PBS_ARRAY_INDEX:+-J "$PBS_ARRAY_INDEX-$((PBS_ARRAY_INDEX + 1)):2"} {next_output}
      next_output: -o {output}".$((requeues + 1))"
  setup:
    - {command: "unset OMP_NUM_THREADS  # PBS sets it to the cores of all ranks on the node", unless: ompthreads=}
  avoiding_nodes: &pbsnodes {drain: "pbsnodes -o {names}"}
  wording: {more_memory: "mem= in #PBS -l select", more_time: "#PBS -l walltime"}
  reframe: pbs

torque:
  title: Torque
  version: {command: [qstat, --version], pattern: '^[Vv]ersion: \d'}
  without_version: {command: [qstat, -Q], pattern: '^Queue .* Ext +T\b'}
  job_variable: PBS_JOBID
  hosts_file: PBS_NODEFILE
  allocation: {example: "qsub -I -V -l nodes=2:ppn=CORES", hosts: PBS_NODEFILE, queue: PBS_QUEUE}
  avoiding_nodes: *pbsnodes
  reframe: torque

gridengine:
  title: Grid Engine
  other_names: [sge, uge]
  # It has no such option, and starts its usage message with its name.
  version: {command: [qstat, --version], pattern: '^(OGS/GE|[SUAO]?GE|[OG]CS) \d|SGE_ROOT'}
  job_variable: PE_HOSTFILE
  allocation: {example: qrsh -V -pe PARALLEL_ENVIRONMENT SLOTS, hosts: PE_HOSTFILE, queue: QUEUE}
  reframe: sge

lsf:
  title: LSF
  version: {command: [bsub, -V], pattern: '\bLSF\b|(?i:openlava)'}
  without_version: {command: [bsub, -V], variable: LSF_ENVDIR}
  job_variable: LSB_JOBID
  hosts_file: LSB_DJOB_HOSTFILE
  allocation: {example: "bsub -Is -n SLOTS -R 'span[ptile=CORES]' bash", hosts: LSB_DJOB_HOSTFILE, queue: LSB_QUEUE}
  reframe: lsf

flux:
  title: Flux
  version: {command: [flux, version], pattern: '^libflux-core:'}
  job_variable: FLUX_URI
  # An allocation is a Flux instance of its own, with one broker on each node.
  allocation: {example: flux alloc --nodes=2, node_count: [flux, getattr, size]}
  launcher:
    # With whole nodes, each rank sees all of its node's GPUs.
    words: [flux, run, "--nodes={nodes}", "--tasks-per-node={ranks_per_node}", --exclusive]
    bound: [--setopt=cpu-affinity=per-task]
    label: [--label-io]
    rank_variables: [FLUX_TASK_RANK, FLUX_TASK_LOCAL_ID]
  reframe: flux
