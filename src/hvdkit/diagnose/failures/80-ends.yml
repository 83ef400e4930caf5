# Messages about ranks that ended. The last rows are the forms in which tools print any other error.

illegal-instruction:
  kind: rank-died
  role: crash
  match: Illegal instruction|\bSIGILL\b
  cause: A rank ran an instruction that its CPU lacks. Horovod, like other compiled packages, may be built for a newer CPU.
  fix: |
    Build on the oldest kind of node, or describe that node's partition in the site file and build for it.
    <rebuild --partition NAME>
  example: mpirun noticed that process rank 0 with PID 0 on node n1 exited on signal 4 (Illegal instruction).

crashed:
  kind: rank-died
  role: crash
  match: |
    Segmentation fault(?: \(|:|\s*$)|Caught signal (?:7|11)|SIGSEGV received|Signal: (?:Bus error|Floating point)|Bus error \(|\(signal (?:7|11)\)
    double free or corruption|(?:malloc|free)\(\): (?:invalid|corrupted|smallbin|memory corruption)|signal 11\b
    \*\*\* Received signal (?:7|11)|line \d+: +\d+ (?:Segmentation fault|Bus error)|failed \(exitcode: -(?:7|11)\)
  cause: A rank crashed in compiled code.
  fix: |
    <on Bus error|signal 7|exitcode: -7>A full /dev/shm does that (docker run --shm-size=8g), and so does a library or mapped file that is replaced while in use.
    <else>To look for a mix of libraries, or an MPI without the CUDA support that the job needs: hvdkit doctor --launcher mpirun
    <unless fault-handler>To see where Python was, run again with: export PYTHONFAULTHANDLER=1
  example: "[n1:7661] Signal: Segmentation fault (11)"

shut-down:
  kind: rank-died
  role: aftermath
  match: Horovod has been shut ?down|Horovod background loop uncaught exception|MPI_\w+ failed, see MPI output
  cause: One rank ended, by an error or because it ran out of work before the others, and Horovod stopped the rest.
  fix: |
    Look for the first error of the rank that ended first, also in the job's other log files.
    If there is none, the ranks had different numbers of batches: give every rank the same number, or end with hvd.join().
  example: "horovod.common.exceptions.HorovodInternalError: Horovod has been shut down."

killed:
  kind: rank-died
  role: aftermath
  match: |
    exited on signal 9|KILLED BY SIGNAL: 9|EXIT STRING: Killed|srun: error: .*: Killed|(?:exit code|exit status|status code):? 137\b
    line \d+: +\d+ Killed|failed \(exitcode: -9\)|Signal 9 \(SIGKILL\) received|(?:died from|killed by) signal 9\b
    (?:^|>:|\d: )Killed\s*$
  outranks: [shut-down]
  cause: "A rank was killed: by the kernel for lack of memory, by the launcher after another rank had failed, or by a person."
  fix: |
    Compare the job's memory use with its limit: sacct -j JOB -o JobID,MaxRSS,ReqMem,State (or look in the node's dmesg)
    Then ask for more memory (--mem), or use fewer ranks or data-loader workers on a node.
  example: mpirun noticed that process rank 3 with PID 0 on node n1 exited on signal 9 (Killed).

rank-exit:
  kind: rank-died
  role: aftermath
  match: |
    detected that one or more processes exited with non-zero|Primary job +terminated normally, but|noticed that process rank \d+
    has exited due to process rank|BAD TERMINATION OF ONE OF YOUR|MPI_ABORT was invoked|application called MPI_Abort
    srun: error: \S+: tasks? [\d,-]+: |mpirun (?:failed with exit|exited with) code|Process \d+ exit with status code [1-9]
    APPLICATION TERMINATED WITH THE EXIT STRING|rank \d+ (?:died from signal|exited with code [1-9])|MPI process \(rank: \d+, pid: \d+\) (?:terminated|exited with status [1-9])
    RayActorError|ActorDiedError|A worker died or was killed|Spark job has failed, see the error above
    errors\.ChildFailedError|api\.SignalException|failed \(exitcode: [1-9]|Process name: +\[\[
  cause: A rank ended, or can't be reached, and the others were stopped. This line is only the consequence.
  fix: |
    Look for the first error of the rank that ended first, also in the job's other log files.
    To label each line with its rank: srun --label, or mpirun --tag-output
  example: "srun: error: n1: task 0: Exited with exit code 1"

exception:
  role: exception
  match: '(?:^|[\s:\]])(?-i:[\w.]*(?:Error|Exception|Interrupt))(?: \(see above for traceback\))?(?::|\s*$)|RayTaskError\(\w+\):'
  after: traceback

abort:
  role: exception
  match: 'terminate called after throwing|what\(\): +\S|\d: F \S+:\d+\]|\bF\d{4} [\d:. ]+ \S+:\d+\]|Fatal Python error: \w+: '

traceback-of-any-class:
  role: exception
  match: Traceback \(most recent call last\)
  not_after: [building, check-build, exception-ignored]

build-failed:
  role: verdict
  match: |
    error: (?:subprocess-exited-with-error|legacy-install-failure|Command errored out|Failed building wheel)|Configuring incomplete, errors
    make(?:\[\d\])?: \*\*\* .*Error|ninja: build stopped|collect2: (?:error: )?ld returned

tool-error:
  role: error
  match: |
    (?:^|[\s:\]])(?-i:[\w.]*(?:Error|Exception))(?::|\s*$)|(?:^|[^\w -]|[^\w\s] +|^ +|fatal )error ?:|(?-i:\b(?:FATAL|CMake Error|Fatal error)\b)
    undefined (?:symbol|reference)|command not found|Check failed:|Assertion .* failed|An error occurred in|error while loading|can't open file|\bld(?:\.\w+)?: cannot
    No space left on device|Disk quota exceeded|: Permission denied|\(core dumped\)|==> Failed|NCCL WARN|nvcc fatal|\.c:\d+:\w+\] error
    It looks like .* failed for some reason|does not contain a CMakeLists.txt|\b(?:CUDA|HIP|cuDNN|cuBLAS) (?:runtime )?(?:error|failure)\b
    \b(?:srun|sbatch|salloc|slurmstepd): fatal: |\[(?:mpiexec|proxy)\S*@\S+\] \w+ \(\S+\): |\bline \d+: .*: No such file or directory

banner-error:
  role: error
  match: \b(?:Open ?MPI|P?[OR]RTE|PMIx|mpirun|mpiexec|prterun|MPI process|daemon)\b.* (?:unable|failed|cannot|could not|error)
  after: banner
  if_seen: [rank-exit, aborted]

logged-error:
  role: logged
  match: |
    (?:\d: |^|\s)(?-i:E) \S+\.\w+:\d+\]|\b(?-i:E)\d{4} [\d:. ]+ \S+:\d+\]|\[(?-i:E)[\d:. ]* \S+:\d+\]|(?-i:\bERROR\b)
