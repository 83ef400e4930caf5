# What mpirun needs before it starts a rank: a user, a temporary folder and a host list. From the help-*.txt files of
# Open MPI, PRRTE and PMIx, and from Hydra.

as-root:
  kind: run-as-root
  match: |
    has detected an attempt to run as root|Running a[st] root is \*strongly\* discouraged
  cause: Open MPI refuses to run as root, which is the usual user in a container.
  fix: |
    Run as another user, or allow it: mpirun --allow-run-as-root ...
    Or, from Open MPI 4 on: export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  example: mpirun has detected an attempt to run as root.

temporary-path-too-long:
  kind: temporary-folder
  match: |
    restriction for Unix's socket's path-length|PMIx has detected a temporary directory name that results|AF_UNIX path (?:too long|length cannot exceed)
    ORTE_ERROR_LOG: .* in file \S*oob_usock_component\.c|Unix socket name exceeded maximum length
  outranks: [wrong-interface]
  cause: A Unix socket's path may have about 100 characters, and the one made under TMPDIR is longer.
  fix: &short-tmpdir |
    Use a short, writable folder on each node's own disk: export TMPDIR=/tmp
  example: system's restriction for Unix's socket's path-length.

temporary-folder-unusable:
  kind: temporary-folder
  match: |
    call to mkdir was unable to create the desired directory|orte_session_dir failed|prte_session_dir failed
    ORTE_ERROR_LOG: .* in file \S*session_dir\.c|P(?:RTE|MIX) ERROR: .* in file \S*session_dir\.c|Unable to create the sub-directory
    location for the temporary directories required by|PMIx server was unable to setup a rendezvous|listener thread failed to start
    No usable temporary directory found|mpi/pmix\w*: .*Cannot create (?:directory|pmix tmpdir)
  details: "(?:Directory|Location given|Error): "
  cause: >-
    The launcher can't create its session folder. TMPDIR is missing on that node, full or read-only, belongs to another
    user, or is shared between nodes.
  fix: *short-tmpdir
  example: |
    A call to mkdir was unable to create the desired directory:

      Directory: /scratch/4711/ompi.n1.1000
      Error:     Permission denied

temporary-folder-on-network:
  kind: temporary-folder
  role: suspect
  severity: warning
  match: |
    Open MPI will create a shared memory backing file in a
  cause: TMPDIR is on a network file system, so the shared memory between a node's ranks is very slow.
  fix: *short-tmpdir
  example: "WARNING: Open MPI will create a shared memory backing file in a"

temporary-folder-replaced:
  kind: temporary-folder
  role: suspect
  severity: warning
  match: |
    Unable to create TMPDIR \[
  cause: TMPDIR is <file>, which can't be created on the node. Slurm gives the ranks /tmp in its place.
  fix: *short-tmpdir
  example: "slurmstepd: error: Unable to create TMPDIR [/scratch/login]: Permission denied"

shared-memory-file:
  kind: temporary-folder
  role: symptom
  match: |
    system call failed during (?:(?:vader|sm) )?shared memory (?:BTL )?init|not enough space for \S+ \(the shared-memory backing
  details: "(?:System call|Error|Space \\w+): "
  cause: Open MPI can't create or open its shared-memory file. /dev/shm or TMPDIR is full, or was cleaned during the job.
  fix: |
    Check both: df -h /dev/shm "${TMPDIR:-/tmp}"; with Docker, add --shm-size=1g
    Or name another local folder: export TMPDIR=/tmp OMPI_MCA_btl_vader_backing_directory=/tmp
  example: It appears as if there is not enough space for /dev/shm/vader_segment.n1.0 (the shared-memory backing

host-with-slots-as-name:
  kind: launcher-mismatch
  match: |
    Could not resolve hostname ([\w.-]+:\d+):
  cause: >-
    mpirun took <name> for a host's name. It is an older Open MPI, or another MPI, than the options were written for:
    HOST:SLOTS needs Open MPI 2 or later.
  fix: |
    See which one answers: which -a mpirun; mpirun --version
    Remove the older MPI, or put the one that Horovod was built with first on PATH.
  example: "ssh: Could not resolve hostname n1:4: Name or service not known"

no-ssh-program:
  kind: worker-environment
  match: |
    plm_[rs]sh_agent" was set to a path|No available launching agents were found|orte_plm_base_select failed|execvp error on file \S*\bssh \(No such
  cause: The launcher finds no ssh program. Open MPI wants one even when all ranks are on this host.
  fix: |
    Install it: apt-get install openssh-client (or dnf install openssh-clients)
    On a single host, this is enough: export OMPI_MCA_plm=isolated (Open MPI 5: PRTE_MCA_plm_ssh_agent=false)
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
  cause: The launcher can't bind the ranks as asked. The job has fewer cores than that, or isn't allowed to bind.
  fix: |
    Horovod runs best unbound: mpirun --bind-to none --map-by slot ... (MVAPICH2: export MV2_ENABLE_AFFINITY=0)
  example: A request was made to bind to that would result in binding more

unknown-user:
  kind: worker-environment
  match: |
    Open MPI was unable to obtain the username|The user \(\d+\) is unknown to the system|No user exists for uid|getpwuid\(\): uid not found
  cause: Your user id has no name on this host. A container lacks it in /etc/passwd, or the node can't reach LDAP.
  fix: "Check there with `id`. Add the user to the image's /etc/passwd, or mount the host's: docker run -v /etc/passwd:/etc/passwd:ro ..."
  example: No user exists for uid 1000

shell-not-set-up:
  kind: worker-environment
  role: suspect
  severity: warning
  match: |
    \b(?:module|conda): (?:command )?not found|Run 'conda init' before 'conda activate'
    shell has not been properly configured to use 'conda activate'
  cause: The job's shell can't load modules or activate conda, so the job runs without that environment.
  fix: |
    Start the script with `#!/bin/bash -l`, which reads your login files.
    For conda, before `conda activate`: . /path/to/conda/etc/profile.d/conda.sh
  example: "/var/spool/slurmd/job4711/slurm_script: line 7: module: command not found"

no-such-module:
  kind: worker-environment
  role: suspect
  match: |
    Unable to locate a modulefile for|The following module\(s\) are unknown|exist but cannot be loaded as requested
  cause: A module couldn't be loaded, so the job runs without it. Its name is wrong here, or it needs another module first.
  fix: |
    Look it up, with what must be loaded before it: module spider NAME (without Lmod: module avail NAME)
    For a module outside the site's folders, first: module use FOLDER
  example: 'Lmod has detected the following error: The following module(s) are unknown: "horovod"'

no-launcher:
  kind: worker-environment
  match: |
    \b(srun|mpirun|mpiexec|horovodrun): (?:command )?not found|(SLURM) process starter for Open ?MPI was unable to locate
  not_after: building
  cause: The shell can't find the launcher (<name>).
  fix: Load the module or activate the environment that has it, in the job script itself, or add its bin folder to PATH.
  example: "/var/spool/slurmd/job4711/slurm_script: line 9: mpirun: command not found"

not-executable:
  kind: worker-environment
  match: |
    execve\(\): \S+ (?:Permission denied|Exec format error)|execvp error on file \S+ \((?:Permission denied|Exec format)
    \brank: (?:line )?\d+: (?:exec: )?\S+ (?:cannot execute: )?Permission denied
    tried to fork a new process via the "execve" system call but
  cause: The launcher can't execute the program. It is a script without execute permission or a "#!" line, or a folder.
  fix: Start a script through its interpreter (srun python train.py), or give it a "#!" line and chmod +x.
  example: "slurmstepd: error: execve(): train.py: Permission denied"

hydra-proxy-not-started:
  kind: network
  role: symptom
  match: |
    unable to run (?:bstrap_)?proxy on \S+ \(pid \d+, exit code (?:256|768|65280|[1-9]\d?)\)|unable to connect from "|unable to connect to server \S+ at port
    HYDU_sock_connect \S*\d+\): connect error
  outranks: [cannot-connect]
  cause: >-
    Hydra's proxy on another host didn't start, or can't connect back to mpirun. ssh or srun failed, a firewall is in
    the way, or mpirun's host name leads to the wrong address there.
  fix: |
    Name an interface that all hosts share: mpirun -iface eth0 ... (Intel MPI: I_MPI_HYDRA_IFACE)
    Correct the hosts' addresses in /etc/hosts, and open the firewall between them.
    Choose how proxies start: export I_MPI_HYDRA_BOOTSTRAP=slurm or ssh (MPICH: -launcher); ssh must need no password.
  example: 'HYDU_sock_connect (utils/sock/sock.c:145): unable to connect from "n2" to "n1" (No route to host)'

rank-not-started:
  kind: node-limits
  role: suspect
  match: |
    was unable to start the specified application as it encountered an
  details: "(?:Error(?: name)?|Node): "
  cause: mpirun couldn't start a rank's process. With many ranks on a node, it has most often run out of open files or processes.
  fix: 'Before mpirun: ulimit -n "$(ulimit -Hn)" -u "$(ulimit -Hu)"'
  example: mpirun was unable to start the specified application as it encountered an

bad-mca-value:
  kind: launcher-mismatch
  role: suspect
  match: |
    An invalid value was supplied for an (?:enum|MCA) variable|MCA framework parameters can only take a single negation
    has detected multiple instances of an MCA param being|MCA parameter has been listed multiple times|Both TCP interface include and exclude lists were
  details: "(?:Variable|Value|Valid values|MCA param|Value \\d|Include|Exclude) *: "
  cause: Open MPI refuses an MCA setting. Its value isn't one that this version knows, or two settings contradict each other.
  fix: |
    Give each setting once, with one ^ at most, at its start (btl=^openib,ofi), and _if_include or _if_exclude but not both.
    Settings also come from ~/.openmpi/mca-params.conf and from variables: env | grep _MCA_
  example: MCA framework parameters can only take a single negation operator

bad-placement:
  kind: launcher-mismatch
  match: |
    The specified (?:mapping|binding|ranking) policy is not recognized|Conflicting directives for \w+ policy are causing
    The (?:mapping request|map-by directive) contains (?:an unrecognized|a pattern that)
  details: "(?:Policy|New policy|Prior policy|Request|Pattern): "
  cause: This Open MPI doesn't know that value of --map-by, --rank-by or --bind-to, or was given two that contradict each other.
  fix: "Remove those options and -npernode, and use what every version takes: mpirun --map-by slot --bind-to none ..."
  example: "The specified mapping policy is not recognized:"

half-a-slurm-job:
  kind: job-step
  match: |
    resource allocator expects to find the following environment
  cause: mpirun sees a Slurm job's id, but not the variables that list its nodes. A container or a remote shell got only some of them.
  fix: |
    Pass on SLURM_NODELIST and SLURM_TASKS_PER_NODE too. Or, to run on this host alone: unset SLURM_JOB_ID SLURM_JOBID
  example: "resource allocator expects to find the following environment variables:"
