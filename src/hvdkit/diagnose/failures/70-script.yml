# What Horovod and the frameworks say when a script uses them wrongly, and other exceptions with a known cause.

deadlock:
  kind: stall
  match: "Horovod's ranks are deadlocked: rank"
  cause: The ranks started different collectives, so Horovod ended the job. Its message says which.
  fix: |
    Call every hvd operation on every rank and under the same name, never under `if hvd.rank() == 0`.
    Keras's fit() is one, and so is evaluate() with MetricAverageCallback.
    In a loop of your own, give every rank the same number of batches, or call hvd.join() after each rank's last one.
  example: "Horovod's ranks are deadlocked: rank 0 waits in allreduce 'step'; ranks 1-3 wait in barrier. The usual causes are"

stall:
  kind: stall
  role: symptom
  match: |
    tensors were submitted to be reduced, gathered or broadcasted by subset|(?:Missing|Stalled) (?:ranks|ops):
    One or more rank.* stalled for longer than|\[missing ranks: 
  details: '(?:^|\s)\d+!?: \[|\[missing ranks: '
  cause: >-
    <who-is-missing>, and the others wait. Ranks take different branches, have different numbers of batches, or one is
    stuck or busy.
  fix: |
    Call every hvd operation on every rank, never under `if hvd.rank() == 0`. Run as many steps on each, or end with hvd.join().
    To see where each rank is, while it hangs: hvdkit explain --job <job>
  example: |
    One or more tensors were submitted to be reduced, gathered or broadcasted by subset of ranks
    Missing ranks:
    3: [allreduce.val_loss]

collective-timed-out:
  kind: stall
  role: symptom
  match: |
    Timed out waiting \d+ms for (?:recv|send) operation|Watchdog caught collective operation timeout|pair\.cc:\d+\] (?:Read|Write) timeout
    Application timeout caused pair closure|Horovod's back end timed out
  cause: A rank gave up waiting in a collective. Another rank never joined it, was busy for too long, or can't be reached.
  fix: |
    Make every rank run the same collectives and as many steps; never call one under `if rank == 0`.
    If a rank is only slow, raise HOROVOD_GLOO_TIMEOUT_SECONDS, or init_process_group's timeout.
    <on Watchdog>If it was the job's very first collective, try NCCL_P2P_DISABLE=1, or another NCCL_SOCKET_IFNAME.
  example: "[gloo/transport/tcp/unbound_buffer.cc:81] Timed out waiting 30000ms for recv operation to complete"

not-initialised:
  like: call-refused
  role: symptom
  match: Horovod has not been initialized
  unless_seen: [not-built-warning]

collectives-differ:
  kind: api-misuse
  match: |
    Mismatched \w+ tensor (shapes)|Mismatched data (types): One rank
    Mismatched (?:operations: One rank|prescale and/or|reduction operation|\w+ root ranks)
    a tensor with the same name as another tensor
    Process set (?:provided )?does not exist|is not (?:a member|part) of (?:the )?provided process set|broadcast received invalid root rank
    Attempted to (?:register process set with mismatching|add a duplicate process set)|tried to set up mismatching numbers of process sets
    MPI communicator does not correspond to any registered process set|Horovod's back end found mismatched
  cause: The ranks' collectives don't match in name, size, type, arguments or process set.
  fix: |
    <on same name>Give each tensor a unique name. With several optimizers, give each one's named_parameters its own prefix.
    <on process set|invalid root>Register the same sets in the same order on every rank, and call a set's collectives only `if process_set.included()`.
    <on back end>Make the same calls, with the same shapes and types, in the same order on every rank of the group.
    <else>Give each collective a name=, and pass the same shape, dtype, op and root_rank on every rank.
    <else>Build the same model everywhere: don't size it from a rank's own data, or iterate over a set.
    <on truncate|data size|nbytes>If the script also calls MPI itself, give that its own communicator: MPI.COMM_WORLD.Dup()
  example: "Mismatched ALLREDUCE tensor shapes: One rank sent a tensor of shape [256], but another rank sent a tensor of shape [128]."

message-truncated:
  like: collectives-differ
  role: symptom
  match: |
    MPI_ERR_TRUNCATE|Fatal error in \w+: Message truncated|op\.preamble\.length <= op\.nbytes
    Received data size doesn't match expected size

wrong-import:
  kind: api-misuse
  match: |
    No module named .*; 'horovod' is not a package
    module 'horovod' has no attribute '(?:init|(?:local_)?(?:rank|size)|all\w+|broadcast\w*|Distributed\w+)'
  cause: The script imports the bare package `horovod`, or a file of that name, and not Horovod's module for a framework.
  fix: Write `import horovod.torch as hvd`, or horovod.tensorflow or horovod.keras. Rename any horovod.py of your own.
  example: "ModuleNotFoundError: No module named 'horovod.torch'; 'horovod' is not a package"

gradients-not-reduced:
  like: call-refused
  role: symptom
  match: was called without a call to `get_gradients
  unless_seen: [keras-3]

benchmark-flags:
  kind: benchmark-setup
  match: |
    only supports (?:the )?NHWC|device=cpu requires that data_format=NHWC|Cannot assign a device for operation '?v\d*/
    Horovod benchmarks require num_gpus=1|job_name should not be specified for Horovod|Unknown command line flag|Invalid model name
    `?(?:\w*(?:LSTM|RNN|GRU)Cell|conv2d|max_pooling2d|average_pooling2d|dense|batch_normalization|dropout)`? is not available with Keras 3
  if_seen: [benchmark]
  cause: This copy of tf_cnn_benchmarks, or its flags, don't suit Horovod, this device or this TensorFlow.
  fix: |
    <on NHWC|assign a device>For CPUs add: --device=cpu --data_format=NHWC --local_parameter_device=cpu --horovod_device=cpu
    <on num_gpus|job_name|flag|model name>Start one rank per GPU, each with: --variable_update=horovod --num_gpus=1 --model=resnet50
    <else>With TensorFlow 1.x, use its branch cnn_tf_v1.x_compatible. From 2.16 on it needs tf-keras and TF_USE_LEGACY_KERAS=1.
  example: |
    File "tf_cnn_benchmarks.py", line 54, in <module>
    InvalidArgumentError: Default MaxPoolingOp only supports NHWC on device type CPU

benchmark-version:
  like: benchmark-flags
  match: |
    ImportError: cannot import name|No module named '?(?:tensorflow\.\w|tf_keras|official|contrib)|AttributeError: (?:module '(?:tensorflow|keras)|'module' object)
    TypeError: .*unexpected keyword argument|Keras cannot be imported
  after: in-benchmark

written-for-keras-2:
  kind: keras3
  match: |
    '(?:Keras)?Variable' object has no attribute '(?:ref|experimental_ref|_?handle|_unique_id|_distribute_strategy)'
    is not (?:available with|supported in) Keras 3|No module named '?keras\.(?:src\.)?(?:engine|optimizer_v2|optimizers\.(?:legacy|optimizer_v2))
    module '[\w.]*keras[\w.]*\.backend' has no attribute '(?:get_value|set_value|get_session|eval)'
    object has no attribute '_compute_gradients'
    compile\(\) got an unexpected keyword argument 'experimental_run_tf_function'
    Optimizer has to be an instance of \S*optimizers\.legacy\.Optimizer
  cause: The script, or this Horovod, was written for an earlier Keras. TensorFlow 2.16 and later bring Keras 3.
  fix: |
    <on experimental_run_tf_function>Delete experimental_run_tf_function=False from the call of compile().
    <on not callable>Where the script calls opt.variables(), write opt.variables.
    <on optimizers.legacy.Optimizer|LossScaleOptimizerV3>Use one of tf.keras.optimizers.legacy.
    To stay on Keras 2, install the tf-keras of your TensorFlow's version, and: export TF_USE_LEGACY_KERAS=1
    Upstream's Horovod doesn't average Keras 3's gradients, even where it raises nothing. hvdkit's does.
    <rebuild>
  example: "AttributeError: 'Variable' object has no attribute 'ref'"

keras-3-in-horovod:
  like: written-for-keras-2
  match: |
    TypeError: '(?:list|TrackedList)' object is not callable|property '\w+' of '\w+' object has no setter|can't set attribute '(?:model|variables)'
    module '[\w.]*keras[\w.]*' has no attribute|No module named '?(?:tensorflow\.)?keras\.|'str' object has no attribute '(?:base_dtype|is_floating|name)'
    AttributeError: 'LossScaleOptimizerV3' object has no attribute
  after: in-horovod-keras

keras-3-variables-call:
  like: written-for-keras-2
  match: |
    TypeError: '(?:list|TrackedList)' object is not callable
  if_seen: [calls-variables]

keras-3-optimizer:
  like: written-for-keras-2
  role: symptom
  match: |
    AttributeError: '\w+' object has no attribute '(?:lr|get_gradients|_aggregate_gradients|_HAS_AGGREGATE_GRAD|_hyper)'
    Argument\(s\) not recognized: \{'lr'|Could not interpret optimizer identifier|was called without a call to `get_gradients
  if_seen: [keras-3]

keras-3-settings:
  kind: keras3
  match: |
    can't reduce gradients inside a function that XLA compiles|No registered 'Horovod\w+' OpKernel for '?XLA|unsupported operations .*XLA_\w+: Horovod
    Horovod's Keras API needs the TensorFlow back end
  cause: Horovod can't work with this setting of Keras or TensorFlow.
  fix: |
    <on back end>export KERAS_BACKEND=tensorflow
    <on that XLA compiles>In place of tf.function(jit_compile=True), use horovod.tensorflow.xla_function.
    <else>Pass jit_compile=False to model.compile() or tf.function(). hvdkit's Horovod keeps XLA, in fit() and with its xla_function.
  example: No registered 'HorovodAllreduce' OpKernel for XLA_GPU_JIT devices

replica-warning:
  kind: replicas-differ
  severity: warning
  match: |
    Warning: Horovod's replicas differ at step \d+|Horovod's ranks all computed the same gradients
    Warning: Gradients were changed before Horovod had reduced them, because fewer
  cause: The ranks aren't training as one process would on all the data, for the reason in Horovod's message.
  fix: |
    <on was saved with>Load the model with hvd.load_model(path), or: model.optimizer = hvd.DistributedOptimizer(model.optimizer)
    <on is not distributed>Compile the model with hvd.DistributedOptimizer(optimizer).
    <on replicas differ>After building or loading the model, broadcast it and the optimizer's state from rank 0, with hvd.broadcast_parameters and hvd.broadcast_optimizer_state, or Keras's BroadcastGlobalVariablesCallback(0).
    <on learning rates>Give a scheduler only values that all ranks share, as in scheduler.step(hvd.allreduce(loss)). After hvd.join(), broadcast its state.
    <on same gradients>Give the loader a DistributedSampler(dataset, num_replicas=hvd.size(), rank=hvd.rank()).
    <on out of step>Let all ranks decide alike whether to skip a step. If they have different numbers of batches, call hvd.join() after each epoch.
    <on were changed>Call optimizer.synchronize() on every rank before changing the gradients.
    <on differs on rank>Pass the model in place of its state_dict: hvd.broadcast_parameters(model, root_rank=0)
    <on can't reduce|has reduced|run out of data>Change the call as the message says.
    <else>Build the same model and optimizer on every rank, outside any `if hvd.rank() == 0`.
  example: "ReplicaWarning: Horovod's replicas differ at step 2: the parameter 'fc1.bias' is not the same on every rank"

replicas-differ:
  like: replica-warning
  match: |
    Horovod's replicas differ at step|Horovod's ranks (?:used different learning|are out of step|have wrapped different)
    Gradients were changed before Horovod had reduced them|Horovod can't broadcast (?:the optimizer's state|')
    Horovod can't reduce (?:gradients from backward|a gradient with the layout)|Horovod has reduced the gradient of
    Can't broadcast the model and its optimizer|This model was saved with a distributed optimizer
    has Horovod's callbacks, but the model's optimizer is not distributed|A rank has run out of data before the others

# Before call-refused, which takes any other "Horovod can't".
aborted:
  like: rank-exit
  role: aftermath
  match: |
    Signal: Aborted|SIGABRT (?:\S+ )?received|Fatal Python error: Aborted|MPI_ERRORS_ARE_FATAL \(|Fatal error in (?:P?MPI|internal)_
    \*\*\* Received signal 6|line \d+: +\d+ Aborted|Horovod can't start again|Horovod's back end (?:lost a rank|was closed)

call-refused:
  kind: api-misuse
  match: |
    Tensor is required to be contiguous|Tensor type \S+ is not supported\.|Type \w+ is not supported in (?:MPI|NCCL|Gloo) mode
    SyncBatchNorm expected input tensor to be on GPU|cannot broadcast torch\.optim\.LBFGS|ValueError: invalid params of type
    (?:Complex|Boolean) tensors (?:can be summed|have Min)|collectives take tensors and numbers, not
    Gradients were computed more than backward_passes_per_step
    zero_grad\(\) was called after loss\.backward\(\) but before
    (?:Visible|Physical) devices cannot be modified after being initialized|TensorFlow device \(GPU:\d+\) is being mapped to multiple
    named_parameters (?:must be unique|should be a sequence of|was specified, but one or more)
    Set HOROVOD_DYNAMIC_PROCESS_SETS=1 to allow
    Sum of splits entries is greater|splits not provided, but first dimension|Number of entries in splits does not|alltoall expects (?:a 1D splits|splits to)
    does not currently support sparse tensors|(?:are supported|are not supported) with (?:tf\.IndexedSlices|sparse tensors)
    IndexedSlices are not supported when|Adasum (?:with non-power of 2|on heterogeneous cluster)
    broadcast_global_variables\(\) does not support eager|module 'horovod\.tensorflow' has no attribute '(?:BroadcastGlobalVariablesHook|broadcast_global_variables)'
    Unknown optimizer: '?_?Distributed|This rank is in join\(\), so it can't start a collective
    A forked process, such as a data loader's worker, can't run Horovod's collectives
    (\w+) is not supported with Join at this time
    Adasum (?:does not support|has no gradient)|is not supported when using Adasum|op == Adasum is not supported
    gradient_predivide_factor not supported|op currently only supports Average and Sum
    The op parameter supersedes average
    groups should be a non-negative integer or|groups must consist of torch|A parameter can only appear once in groups
    Parameter `(initial_lr)` is required|Please specify the (steps_per_epoch) parameter to the
    Set HOROVOD_TIMELINE=DYNAMIC to enable
    (?:Error|\]): .*Horovod(?: can't| can reduce| needs|'s learning rate callbacks)|Horovod can't run '|does not support scalar inputs: it divides
    Horovod's back end (?:takes|reduces|doesn't know)|can't use Horovod's back end|The launcher made this process rank
    Both DistributedDataParallel and Horovod's DistributedOptimizer would reduce
    each rank needs a backup of its own|fit\(\) can't train: no rank has|is None on some ranks only|can't sum float8|(?:horovod\.keras|Optimizer) needs (?:a )?Keras
    an optimizer must get the same variables in every pass|Set the `filepath` attribute of BestModelCheckpoint
  cause: Horovod or the framework refused this call, for the reason in its message.
  fix: |
    <on not been initialized>Call hvd.init() first, in every rank. Pass hvd.rank() and hvd.size() to data-loader workers as plain numbers.
    <on computed more than|zero_grad>To accumulate N batches, pass backward_passes_per_step=N. Where an optimizer doesn't step, call its synchronize() before zero_grad().
    <on get_gradients>Use hvd.DistributedGradientTape with a plain optimizer; or, with TensorFlow 2.0 or 2.1, compile with experimental_run_tf_function=False.
    <on cannot be modified|being mapped>Call tf.config.set_visible_devices right after hvd.init(), before any tensor or session exists.
    <on named_parameters>Pass model.named_parameters() of the optimizer's own model. Put several models in one torch.nn.ModuleDict.
    <on contiguous|tensor type|take tensors|params of type>Pass a dense, contiguous tensor of a common type, and use hvd.broadcast_object for anything else.
    <on sparse tensors|IndexedSlices>hvd.DistributedOptimizer(..., sparse_as_dense=True)
    <on power of 2|heterogeneous>Run on 2, 4, 8, ... equal nodes, or use op=hvd.Average.
    <on broadcast_global_variables|GlobalVariablesHook>After the first step: hvd.broadcast_variables(model.variables, root_rank=0), and the same for the optimizer's.
    <on Unknown optimizer>Load the model with hvd.load_model(path).
    <on join()|with Join>Move the call after hvd.join(), or give all ranks the same number of batches.
    <on forked>Call the collective in the rank's own process, and hand its result to the data set.
    <on supersedes>Pass only op=hvd.Average or op=hvd.Sum, by name.
    <on 2**31>Split the tensor, and call the collective once for each part.
    <on None on some ranks>tape.gradient(loss, variables, unconnected_gradients="zero")
    <else>Change what the message names.
  example: "ValueError: Tensor is required to be contiguous."

framework-api:
  kind: framework-mismatch
  role: symptom
  match: |
    ImportError: cannot import name|No module named '?(?:tensorflow|torch)\.\w|AttributeError: module '(?:tensorflow|torch)[\w.]*' has no
  after: in-horovod-binding
  cause: This Horovod calls something that the installed version of the framework doesn't have.
  fix: |
    Use a newer Horovod, or an earlier version of the framework.
    <rebuild>
  example: |
    File "horovod/tensorflow/mpi_ops.py", line 24, in <module>
    ImportError: cannot import name 'load_library'

estimator-parameters:
  kind: spark-estimator
  match: |
    ValueError: (?:TorchEstimator needs |No input_shapes can fit|input_shapes(?:: .* doesn't fit|=.* must list one shape))
    ValueError: (?:The columns .* suggest input_shapes|With transformation_fn or a data_module|With sample_weight_col, loss)
    ValueError: (?:Column '.*' (?:holds nulls\. Drop|is of type .*no tensor shape)|The DataFrame has no column '.*'\. It has)
    free variable 'loss_fns'|(?:Model|Loss) parameter is required|Optimizer must be provided either as a parameter
    (?:Feature|Label|Validation) columns? .*(?:does not exist in the DataFrame|not found in training DataFrame|must equal)
    Parameter label_columns cannot be None|At most one of parameters "backend" and "num_proc"|No (?:rows|data) found in \w+ dataset
    No module named '?(?:petastorm|pyarrow\.\w)|module 'pyarrow[\w.]*' has no attribute|'pyarrow\.[\w.]+' object has no attribute
    cannot import name '\w+' from 'pyarrow|'_?ParquetDataset\w*' object has no attribute|unexpected keyword argument '(?:validate_schema|metadata_nthreads)'
    Keyword '\w+' is not yet supported with the new Dataset API|Only support pytorch_lightning version|Unable to load libhdfs|Unable to load libjvm
    Estimator doesn't work in this Horovod|hdfs:// stores use an interface
  cause: A Spark estimator failed. Its parameters don't fit the DataFrame, or Petastorm and pyarrow don't suit this Horovod.
  fix: |
    <on pyarrow|petastorm|Parquet|unexpected keyword|Dataset API|lightning|libhdfs|libjvm>hvdkit's horovod.spark.torch.TorchEstimator needs no Petastorm, and horovod.spark.run trains anything else. Upstream's estimators need the Petastorm of their time, and 'pyarrow<11'.
    <else>Check model, optimizer, loss, feature_cols and label_cols, and what the message names. Upstream's TorchEstimator also needs input_shapes.
  example: "ValueError: Column 'age' holds nulls. Drop or fill them."

estimator-failed:
  like: estimator-parameters
  role: symptom
  match: |
    (?-i:(?:Type|Name|Attribute|Index|Key|Value|Import|UnboundLocal|Assertion)Error)
    No module named '?(?:pytorch_lightning|tensorboard|pyarrow|fsspec|pyspark|pandas|h5py)
  after: in-estimator

file-locks:
  kind: shared-file
  match: |
    unable to lock file, errno = 11|unable to truncate a file which is already open
    unable to lock file, errno = (?:37|38|524)|file locking disabled on this file system|Errno 37\] No locks available
  cause: An HDF5 or other file can't be locked. Another process has it open for writing, or the file system has no locks.
  fix: |
    <on errno = 11|already open>Save the model only `if hvd.rank() == 0`, or to a path of each rank's own.
    If no two processes write it: export HDF5_USE_FILE_LOCKING=FALSE
  example: "OSError: Unable to create file (unable to lock file, errno = 11, error message = 'Resource temporarily unavailable')"

shared-file:
  kind: shared-file
  role: symptom
  match: |
    Error: \[Errno 17\] File exists|Error: \[Errno 39\] Directory not empty|sqlite3\.OperationalError\)?:? database is locked
    Error: \[Errno 116\] Stale file handle|Failed to rename: .*(?:ckpt|checkpoint)|Error.*No such file or directory: '[^']*(?:tmp|temp)[^']*' -> '
    Error.*(?:_temp\w*/part-|\.tempstate)\S*.*No such file
    Compressed file ended before the end-of-stream|BadZipFile: |PytorchStreamReader failed reading|Unable to open file \(truncated file
    pickle data was truncated|RuntimeError: (?:File|Dataset) not found or corrupted|RuntimeError: unexpected EOF, expected \d+ more bytes
  not_after: [building]
  if_seen: [launched]
  cause: A file or folder is incomplete, or changed under this rank. Other ranks may be writing it, or an earlier run was cut short.
  fix: |
    <on File exists>Create folders with os.makedirs(path, exist_ok=True).
    <on ended before|BadZipFile|failed reading|truncated|corrupted|EOF>If it is a download, delete it.
    Give each rank a path of its own; or download on rank 0, and have all ranks call hvd.broadcast_object(None) before they read.
    <on backup|ckpt|checkpoint|.h5|.keras'|truncated file|not empty>Keras's BackupAndRestore is safe with any Horovod if it is on every rank, each with a folder of its own.
  example: "[1,2]<stderr>:FileExistsError: [Errno 17] File exists: '/home/u/.keras/datasets'"

package-missing:
  kind: worker-environment
  role: symptom
  match: |
    No module named '?(horovod|tensorflow\w*|tf_keras|keras|torch\w*|mxnet|numpy|scipy|pandas|sklearn|mpi4py|cloudpickle|psutil|yaml|six|absl)(?:\.[\w.]+)?(?:'|\s|$)
    No module named '?(pyspark|py4j|ray|pyarrow|fsspec|filelock|packaging|setuptools|pkg_resources|tqdm|h5py|PIL|cv2|matplotlib|tensorboard\w*)(?:'|\s|$)
    No module named '?(transformers|datasets|pytorch_lightning|lightning|apex|timm|einops|wandb|mlflow|google|encodings|requests|boto3|cffi)(?:'|\s|$)
  not_after: [building]
  if_seen: [launched]
  look: python
  cause: A rank's Python lacks <name>. It isn't installed, or the ranks run another Python than the one that you meant.
  fix: |
    To see which, compare: which python; srun which python
    Load the module in the job script, and start the ranks with $(which python). Spark takes it from PYSPARK_PYTHON.
  example: "[1,4]<stderr>:ModuleNotFoundError: No module named 'horovod'"

not-shipped:
  like: own-module-missing
  match: |
    Error: The files to ship come to .* past the limit|ShipError: include: '

own-module-missing:
  kind: user-module-missing
  role: symptom
  match: (?:Error|error:).*No module named '?(\w+)|Can't get attribute '\w+' on <module '(\w+)'
  not_after: [building]
  if_seen: [pickled]
  cause: The workers lack a module. A function is sent to them by pickle, without the modules that it uses.
  fix: |
    <on files to ship|ShipError>To see what would be sent: hvdkit imports train.py
    <else>With hvdkit's Horovod, send your modules along: from horovod.ship import ship, and pass ship(train) in place of train.
    <else>Otherwise install it on the workers, or put it on their PYTHONPATH.
  example: |
    [1,1]<stderr>:    return cloudpickle.loads(decoded)
    [1,1]<stderr>:ModuleNotFoundError: No module named 'mymodel'

some-module-missing:
  kind: user-module-missing
  role: symptom
  match: (?:Error|error:).*No module named '?(\w+)
  not_after: [building]
  if_seen: [launched]
  look: python
  cause: A rank can't import <name>. It is your own module, which that host can't see, or a package that isn't installed.
  fix: |
    To see which of the two: hvdkit imports SCRIPT
    Install a package with pip. Put your own module where every host can read it, and pass that folder in PYTHONPATH.
  example: "[1,1]<stderr>:ModuleNotFoundError: No module named 'mymodel'"
