# What Horovod itself says when a script uses it wrongly: controller.cc, operations.cc, common/basics.py and the optimizers.

deadlock:
  kind: stall
  match: |
    Horovod's ranks are deadlocked: ranks? \d
  cause: Every rank waited for a collective that another never started, so Horovod ended the job. Its message says which.
  fix: |
    Give every rank the same number of batches, or call hvd.join() after each rank's last one.
    Call every hvd operation on every rank and under the same name, never under `if hvd.rank() == 0`.
  example: "Horovod's ranks are deadlocked: rank 0 waits in allreduce 'step'; ranks 1-3 wait in barrier. The usual causes are"

stall:
  kind: stall
  role: symptom
  match: |
    tensors were submitted to be reduced, gathered or broadcasted by subset|(?:Missing|Stalled) (?:ranks|ops):
    One or more rank.* stalled for longer than|\[missing ranks: 
  details: '(?:^|\s)\d+!?: \[|\[missing ranks: '
  repeats: true
  cause: >-
    <who-is-missing>, and the others wait. Ranks take different branches, have different
    numbers of batches, or one is stuck or busy with something else.
  fix: |
    Call every hvd operation on every rank, never under `if hvd.rank() == 0`. Run as many steps on each, or end with hvd.join().
    To end such a job instead of wasting its time: export HOROVOD_STALL_SHUTDOWN_TIME_SECONDS=300
  example: |
    One or more tensors were submitted to be reduced, gathered or broadcasted by subset of ranks
    Missing ranks:
    3: [allreduce.val_loss]

collective-timed-out:
  kind: stall
  role: symptom
  match: |
    Timed out waiting \d+ms for (?:recv|send) operation|Watchdog caught collective operation timeout|pair\.cc:\d+\] (?:Read|Write) timeout
    Application timeout caused pair closure
  cause: >-
    A rank gave up waiting in a collective. This line doesn't say why: another rank never joined it, was busy for longer
    than the time limit, or can't be reached.
  fix: |
    Make every rank run the same collectives and as many steps; never call one under `if rank == 0`.
    If a rank is only slow, allow more time: export HOROVOD_GLOO_TIMEOUT_SECONDS=600 (PyTorch: init_process_group's timeout).
    If it was the very first collective, run again with NCCL_DEBUG=INFO, and try NCCL_P2P_DISABLE=1.
  example: "[gloo/transport/tcp/unbound_buffer.cc:81] Timed out waiting 30000ms for recv operation to complete"

not-initialised:
  kind: api-misuse
  role: symptom
  match: |
    Horovod has not been initialized
  unless_seen: [not-built-warning]
  cause: Horovod was used before hvd.init(), after hvd.shutdown(), or in a child process that never called hvd.init().
  fix: |
    Call hvd.init() first, in every rank, from the same module (horovod.torch, horovod.tensorflow) that you then use.
    Pass hvd.rank() and hvd.size() to data-loader workers as plain numbers.
  example: "ValueError: Horovod has not been initialized; use hvd.init()."

tensors-differ:
  kind: api-misuse
  match: |
    Mismatched \w+ tensor (shapes)|Mismatched data (types): One rank
  cause: >-
    The ranks passed tensors of different <name> under one name. Their models or batches differ, or they call unnamed
    collectives in different orders.
  fix: |
    Give each collective a name=, and pass the same shape and dtype on every rank. Only allgather allows the first dimension to differ.
    Build the same model everywhere, in the same order: don't size it from a rank's own data, or iterate over a set.
  example: "Mismatched ALLREDUCE tensor shapes: One rank sent a tensor of shape [256], but another rank sent a tensor of shape [128]."

operations-differ:
  kind: api-misuse
  match: |
    Mismatched (?:operations: One rank|prescale and/or|reduction operation|\w+ root ranks)
  cause: The ranks called different collectives under one name, or gave them different arguments.
  fix: Give each collective its own name=, and pass the same op, root_rank and scale factors on every rank.
  example: "Mismatched BROADCAST root ranks: One rank specified root rank 0, but another rank specified root rank 1."

name-in-use:
  kind: api-misuse
  match: |
    a tensor with the same name as another tensor
  cause: A collective was started under a name whose previous collective hadn't finished.
  fix: |
    Give each tensor a unique name. With several optimizers, add a different prefix to each one's named_parameters.
    Before a second backward pass through the same parameters, call optimizer.synchronize(), or raise backward_passes_per_step.
  example: "ValueError: Requested to allreduce, allgather, or broadcast a tensor with the same name as another tensor"

too-many-backward-passes:
  kind: api-misuse
  match: |
    Gradients were computed more than backward_passes_per_step
  cause: >-
    A parameter got a gradient more often between two steps than Horovod was told. That happens with gradient
    accumulation, or when one loss reaches the parameters of two optimizers, as in a GAN.
  fix: |
    To accumulate N batches: hvd.DistributedOptimizer(..., backward_passes_per_step=N)
    With two optimizers, call synchronize() on the one that doesn't step, or turn requires_grad off for its model meanwhile.
  example: "AssertionError: Gradients were computed more than backward_passes_per_step times before call to step()."

zeroed-too-early:
  kind: api-misuse
  match: |
    zero_grad\(\) was called after loss\.backward\(\) but before
  cause: The script zeroed gradients that Horovod was still reducing. A step was skipped, or the loss also reaches another optimizer's parameters.
  fix: Keep the order zero_grad(), backward(), step(). Where an optimizer doesn't step, call its synchronize() before zero_grad().
  example: "AssertionError: optimizer.zero_grad() was called after loss.backward() but before optimizer.step()"

parameter-names:
  kind: api-misuse
  match: |
    named_parameters (?:must be unique|should be a sequence of|was specified, but one or more)
  cause: named_parameters doesn't give each of the optimizer's parameters exactly one name of its own.
  fix: |
    Pass named_parameters=model.named_parameters(), of the model that the optimizer has, after its last change.
    For several models, put them in one torch.nn.ModuleDict, which gives each a unique prefix.
  example: "ValueError: Parameter names in named_parameters must be unique. Found duplicates: fc.bias"

process-sets-are-static:
  kind: api-misuse
  match: |
    Set HOROVOD_DYNAMIC_PROCESS_SETS=1 to allow
  cause: The script adds or removes a process set after hvd.init(), which is off by default.
  fix: "export HOROVOD_DYNAMIC_PROCESS_SETS=1, or pass the sets at the start: hvd.init(process_sets=[...])"
  example: "ValueError: Set HOROVOD_DYNAMIC_PROCESS_SETS=1 to allow adding process sets after Horovod initialization."

process-sets-differ:
  kind: api-misuse
  match: |
    Process set (?:provided )?does not exist|is not (?:a member|part) of (?:the )?provided process set|broadcast received invalid root rank
    Attempted to (?:register process set with mismatching|add a duplicate process set)|tried to set up mismatching numbers of process sets
    MPI communicator does not correspond to any registered process set
  cause: The ranks registered different process sets, or a rank used a set or a root rank that it doesn't belong to.
  fix: Register the same sets in the same order on every rank, and call a set's collectives only `if process_set.included()`.
  example: "ValueError: Allreduce: Rank 2 is not a member of the provided process set."

alltoall-splits:
  kind: api-misuse
  match: |
    Sum of splits entries is greater|splits not provided, but first dimension|Number of entries in splits does not|alltoall expects (?:a 1D splits|splits to)
  cause: alltoall can't divide the tensor among the ranks.
  fix: Pass splits= with one int32 for each rank, whose sum is the tensor's first dimension.
  example: "ValueError: Number of entries in splits does not equal number of workers."

tensor-not-supported:
  kind: api-misuse
  match: |
    Tensor is required to be contiguous|Tensor type \S+ is not supported\.|Type \w+ is not supported in (?:MPI|NCCL|Gloo) mode
    SyncBatchNorm expected input tensor to be on GPU|cannot broadcast torch\.optim\.LBFGS|ValueError: invalid params of type
    (?:Complex|Boolean) tensors (?:can be summed|have Min)|collectives take tensors and numbers, not
  cause: Horovod doesn't take a tensor of this type, layout or device in this call.
  fix: |
    Pass a dense tensor of a common type, such as tensor.float().contiguous(), and hvd.broadcast_object for anything else.
    Since hvdkit 0.3, a build takes any strides and complex numbers, and runs SyncBatchNorm on CPUs.
  example: "ValueError: Tensor is required to be contiguous."

sparse-gradients:
  kind: api-misuse
  match: |
    does not currently support sparse tensors|(?:are supported|are not supported) with (?:tf\.IndexedSlices|sparse tensors)
    IndexedSlices are not supported when
  cause: This reduction doesn't work on sparse gradients, such as an embedding's.
  fix: hvd.DistributedOptimizer(..., sparse_as_dense=True)
  example: "NotImplementedError: Pre/postscale_factor are not supported with tf.IndexedSlices"

adasum-layout:
  kind: api-misuse
  match: |
    Adasum (?:with non-power of 2|on heterogeneous cluster)
  cause: Adasum needs a power of two of ranks (on GPUs, of nodes), and the same number of ranks on each node.
  fix: Run on 2, 4, 8, ... of them, or use op=hvd.Average.
  example: "NotImplementedError: Running Adasum with non-power of 2 ranks is not supported yet."

graph-mode-broadcast:
  kind: api-misuse
  match: |
    broadcast_global_variables\(\) does not support eager|module 'horovod\.tensorflow' has no attribute '(?:BroadcastGlobalVariablesHook|broadcast_global_variables)'
  cause: The script broadcasts in TensorFlow 1's way, which doesn't work with eager execution.
  fix: "After the first step: hvd.broadcast_variables(model.variables, root_rank=0), and the same for the optimizer's variables."
  example: "RuntimeError: hvd.broadcast_global_variables() does not support eager execution."

gradients-not-reduced:
  kind: api-misuse
  role: symptom
  match: |
    was called without a call to `get_gradients
  unless_seen: [keras-3]
  cause: Keras applied gradients that it hadn't got from Horovod's optimizer, so they weren't averaged.
  fix: |
    With TensorFlow 2.0 or 2.1: model.compile(..., experimental_run_tf_function=False)
    In a loop of your own, use hvd.DistributedGradientTape with a plain optimizer. Otherwise update Horovod to match TensorFlow.
  example: "Exception: `apply_gradients()` was called without a call to `get_gradients()` or `_aggregate_gradients`."

gpu-picked-too-late:
  kind: api-misuse
  match: |
    (?:Visible|Physical) devices cannot be modified after being initialized|TensorFlow device \(GPU:\d+\) is being mapped to multiple
  cause: TensorFlow had already opened the GPUs when the script picked the rank's own.
  fix: |
    Call tf.config.set_visible_devices(gpus[hvd.local_rank()], "GPU") right after hvd.init(), before any tensor,
    session or list_local_devices(), also in imported modules.
  example: "RuntimeError: Visible devices cannot be modified after being initialized"

elastic-hosts:
  kind: not-enough-slots
  match: |
    Failed to execute discovery script|Cannot run in fault tolerance mode with fewer|No hosts from previous set remaining|One of --host-discovery-script, --hosts
  cause: An elastic job has no hosts to go on with. Its discovery script failed, or lists too few.
  fix: Make the --host-discovery-script executable (chmod +x), and have it print one HOST:SLOTS a line. Keep at least one host of the job alive.
  example: "RuntimeError: Failed to execute discovery script: ./hosts.sh. Exit code: 126"

message-truncated:
  kind: api-misuse
  role: symptom
  match: |
    MPI_ERR_TRUNCATE|Fatal error in \w+: Message truncated|op\.preamble\.length <= op\.nbytes
    Received data size doesn't match expected size
  cause: >-
    A rank received more data than it expected, so the ranks are in different collectives or disagree on a tensor's size.
  fix: |
    Run the same collectives, with the same shapes, in the same order on every rank, and give all ranks the same
    Horovod and HOROVOD_ variables. If the script also calls MPI itself, give that its own communicator: MPI.COMM_WORLD.Dup()
  example: "[n1:77] *** MPI_ERR_TRUNCATE: message truncated"

saved-optimizer:
  kind: api-misuse
  match: |
    Unknown optimizer: '?_?Distributed
  cause: The model was saved with Horovod's optimizer, and Keras alone can't load that.
  fix: Load it with hvd.load_model(path), or without the optimizer, with load_model(path, compile=False).
  example: "ValueError: Unknown optimizer: DistributedAdam"

needs-a-joined-rank:
  kind: api-misuse
  match: |
    Horovod can't run '.*': rank (\d+) has called join\(\)
  cause: Rank <name> has called hvd.join(), and the others then called a collective that needs its data or its GPU.
  fix: |
    Move an alltoall, or a broadcast from that rank, after hvd.join(); or give all ranks the same number of batches.
    If the message asks for a GPU: hvd.join(hvd.local_rank())
  example: "HorovodInternalError: Horovod can't run 'broadcast.lr': rank 0 has called join(), so it has nothing to broadcast."

started-during-join:
  kind: api-misuse
  match: |
    This rank is in join\(\), so it can't start a collective
  cause: One thread, or one branch of a graph, started a collective while another of the same rank was in hvd.join().
  fix: Call hvd.join() only after all the rank's other collectives have started. In a graph, use tf.control_dependencies.
  example: "HorovodInternalError: This rank is in join(), so it can't start a collective until that has returned."

collective-in-a-fork:
  kind: api-misuse
  match: |
    A forked process, such as a data loader's worker, can't run Horovod's collectives
  cause: A dataset, a collate function or another child process called a collective. Only the rank's own process can.
  fix: Call the collective before you make the loader, or in the training loop, and hand its result to the dataset.
  example: "HorovodInternalError: A forked process, such as a data loader's worker, can't run Horovod's collectives."

tensor-too-large:
  kind: api-misuse
  match: |
    Horovod can't run '(.*)': .* the limit is 2\*\*31 - 1
  cause: The collective '<name>' has more elements than MPI can count.
  fix: Split the tensor along its first dimension, and call the collective once for each part.
  example: "Horovod can't run 'allgather.rows': its result has 2147483649 elements, and the limit is 2**31 - 1."

init-after-an-exit:
  kind: rank-died
  role: aftermath
  match: |
    Horovod can't start again: another rank has exited
  cause: One rank exited after hvd.shutdown(), and the others called hvd.init() again.
  fix: Look for that rank's error earlier in the log. If it has none, call hvd.init() as often on every rank.
  example: "Horovod can't start again: another rank has exited, and that has ended MPI."

after-join:
  kind: api-misuse
  match: |
    (\w+) is not supported with Join at this time
  cause: One rank has called hvd.join() while another still calls <name>. In this Horovod, a rank that has joined takes part only in allreduce.
  fix: Move that call after hvd.join(), where every rank reaches it, or give all ranks the same number of batches.
  example: "HorovodInternalError: Broadcast is not supported with Join at this time."

adasum-options:
  kind: api-misuse
  match: |
    Adasum (?:does not support|has no gradient)|is not supported when using Adasum|op == Adasum is not supported
    gradient_predivide_factor not supported|op currently only supports Average and Sum
  cause: Horovod doesn't offer this option together with this reduction.
  fix: Use op=hvd.Average, or leave out the option that the message names.
  example: "ValueError: gradient_predivide_factor not supported with op != Average"

average-and-op:
  kind: api-misuse
  match: |
    The op parameter supersedes average
  cause: The call has both op= and the older average=. The second argument by position is average.
  fix: Pass only op=hvd.Average or op=hvd.Sum, by name.
  example: "ValueError: The op parameter supersedes average. Please provide only one of them."

optimizer-groups:
  kind: api-misuse
  match: |
    groups should be a non-negative integer or|groups must consist of torch|A parameter can only appear once in groups
  cause: The optimizer's groups= is neither a number nor a list of lists of distinct parameters.
  fix: Pass a number, such as groups=4, or lists of the model's parameters, each parameter in one list at most.
  example: "ValueError: A parameter can only appear once in groups."

schedule-arguments:
  kind: api-misuse
  match: |
    Parameter `(initial_lr)` is required|Please specify the (steps_per_epoch) parameter to the
  cause: Horovod's learning-rate callback needs <name>.
  fix: Pass initial_lr= and steps_per_epoch= to the callback.
  example: "ValueError: Parameter `initial_lr` is required"

timeline-is-static:
  kind: api-misuse
  match: |
    Set HOROVOD_TIMELINE=DYNAMIC to enable
  cause: The script starts a timeline while it runs, which must be allowed before hvd.init().
  fix: export HOROVOD_TIMELINE=DYNAMIC
  example: "ValueError: Set HOROVOD_TIMELINE=DYNAMIC to enable dynamic timeline usage."
