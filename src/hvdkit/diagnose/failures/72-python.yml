# Exceptions in the training program.

benchmark-keras:
  kind: benchmark-setup
  match: |
    `?(?:\w*(?:LSTM|RNN|GRU)Cell|conv2d|max_pooling2d|average_pooling2d|dense|batch_normalization|dropout)`? is not available with Keras 3
  if_seen: [benchmark]
  cause: tf_cnn_benchmarks uses layers that Keras 3 removed.
  fix: &legacy-keras |
    pip install --no-deps "tf-keras==$(python -c 'import tensorflow as tf; print(tf.__version__.rpartition(".")[0])').*"
    export TF_USE_LEGACY_KERAS=1
  example: |
    File "tf_cnn_benchmarks/models/experimental/deepspeech.py", line 126, in DeepSpeech2Model
    AttributeError: `BasicLSTMCell` is not available with Keras 3.

benchmark-on-cpu:
  kind: benchmark-setup
  match: |
    only supports (?:the )?NHWC|device=cpu requires that data_format=NHWC|Cannot assign a device for operation '?v\d*/
  if_seen: [benchmark]
  cause: tf_cnn_benchmarks runs on a CPU here, with its defaults for a GPU.
  fix: |
    For CPUs add: --device=cpu --data_format=NHWC --local_parameter_device=cpu --horovod_device=cpu
    If there should be a GPU: hvdkit doctor
  example: |
    File "tf_cnn_benchmarks.py", line 54, in <module>
    InvalidArgumentError: Default MaxPoolingOp only supports NHWC on device type CPU

benchmark-flags:
  kind: benchmark-setup
  match: |
    Horovod benchmarks require num_gpus=1|job_name should not be specified for Horovod|Unknown command line flag|Invalid model name
  if_seen: [benchmark]
  cause: tf_cnn_benchmarks was given flags that it doesn't take, or not with Horovod.
  fix: |
    Start one rank per GPU, each with: --variable_update=horovod --num_gpus=1 --model=resnet50
  example: |
    File "tf_cnn_benchmarks/benchmark_cnn.py", line 1500, in __init__
    ValueError: Horovod benchmarks require num_gpus=1 on each worker

benchmark-version:
  kind: benchmark-setup
  match: |
    ImportError: cannot import name|No module named '?(?:tensorflow\.\w|tf_keras|official|contrib)|AttributeError: (?:module '(?:tensorflow|keras)|'module' object)
    TypeError: .*unexpected keyword argument|Keras cannot be imported
  after: in-benchmark
  cause: This copy of tf_cnn_benchmarks was written for another version of TensorFlow.
  fix: |
    With TensorFlow 1.x, check out its branch cnn_tf_v1.x_compatible. With 2.16 or later it needs tf-keras and
    TF_USE_LEGACY_KERAS=1. To run a copy that is known to work: hvdkit verify
  example: |
    File "tf_cnn_benchmarks/allreduce.py", line 28, in <module>
    ImportError: cannot import name 'collective_ops'

keras-3-variables:
  kind: keras3
  match: |
    '(?:Keras)?Variable' object has no attribute '(?:ref|experimental_ref|_?handle|_unique_id|_distribute_strategy)'
    is not (?:available with|supported in) Keras 3|No module named '?keras\.(?:src\.)?(?:engine|optimizer_v2|optimizers\.(?:legacy|optimizer_v2))
    module '[\w.]*keras[\w.]*\.backend' has no attribute '(?:get_value|set_value|get_session|eval)'
    object has no attribute '_compute_gradients'
  cause: &keras-3 >-
    TensorFlow 2.16 and later bring Keras 3, and this code was written for Keras 2. Even where upstream's Horovod raises
    no error with Keras 3, each rank silently trains a separate model.
  fix: &for-keras-3 |
    hvdkit's Horovod supports Keras 3.
    <rebuild>
    Or stay on Keras 2: install the tf-keras of your TensorFlow's version, and export TF_USE_LEGACY_KERAS=1
  example: "AttributeError: 'Variable' object has no attribute 'ref'"

keras-3-callbacks:
  kind: keras3
  match: |
    TypeError: '(?:list|TrackedList)' object is not callable|property '\w+' of '\w+' object has no setter|can't set attribute '(?:model|variables)'
    module '[\w.]*keras[\w.]*' has no attribute|No module named '?(?:tensorflow\.)?keras\.|'str' object has no attribute '(?:base_dtype|is_floating|name)'
  after: in-horovod-keras
  cause: *keras-3
  fix: *for-keras-3
  example: |
    File "horovod/_keras/callbacks.py", line 49, in on_batch_end
    TypeError: 'list' object is not callable

reworked-optimizer:
  kind: keras3
  match: |
    AttributeError: 'LossScaleOptimizerV3' object has no attribute
  after: in-horovod-keras
  cause: &reworked This Horovod doesn't support the optimizers that came with Keras 2.11, and that Keras 3 kept.
  fix: &legacy |
    Use one of tf.keras.optimizers.legacy, or hvdkit's Horovod, which supports them.
    <rebuild>
  example: |
    File "/env/site-packages/horovod/_keras/callbacks.py", line 45, in on_batch_end
    AttributeError: 'LossScaleOptimizerV3' object has no attribute 'variables'

legacy-optimizer-wanted:
  kind: keras3
  match: |
    Optimizer has to be an instance of \S*optimizers\.legacy\.Optimizer
  cause: *reworked
  fix: *legacy
  example: "ValueError: Optimizer has to be an instance of tensorflow.keras.optimizers.legacy.Optimizer starting from Keras 2.11"

keras-3-compile-argument:
  kind: keras3
  match: |
    compile\(\) got an unexpected keyword argument 'experimental_run_tf_function'
  cause: The script passes compile() an argument that Keras 3 removed, as Horovod's own Keras examples do.
  fix: |
    Delete experimental_run_tf_function=False from the call of compile(); it is no longer needed.
    Or stay on Keras 2: install the tf-keras of your TensorFlow's version, and export TF_USE_LEGACY_KERAS=1
  example: "TypeError: Trainer.compile() got an unexpected keyword argument 'experimental_run_tf_function'"

keras-3-variables-call:
  kind: keras3
  match: |
    TypeError: '(?:list|TrackedList)' object is not callable
  if_seen: [calls-variables]
  cause: The script calls an optimizer's variables(), as Horovod's own TensorFlow 2 examples do. In Keras 3 it is a list.
  fix: |
    Write opt.variables in place of opt.variables(), as in: hvd.broadcast_variables(opt.variables, root_rank=0)
    Or stay on Keras 2: install the tf-keras of your TensorFlow's version, and export TF_USE_LEGACY_KERAS=1
  example: |
    File "tensorflow2_mnist.py", line 84, in training_step  *
      hvd.broadcast_variables(opt.variables(), root_rank=0)
    TypeError: 'list' object is not callable

gradient-none-on-some-ranks:
  kind: stall
  match: |
    The gradient of '([^']+)' is None on some ranks only
  cause: The ranks traced different steps, and only some of them have a gradient for <name>.
  fix: tape.gradient(loss, variables, unconnected_gradients="zero")
  example: "ValueError: The gradient of 'head/kernel' is None on some ranks only, and inside a tf.function Horovod can't"

keras-3-optimizer:
  kind: keras3
  role: symptom
  match: |
    AttributeError: '\w+' object has no attribute '(?:lr|get_gradients|_aggregate_gradients|_HAS_AGGREGATE_GRAD|_hyper)'
    Argument\(s\) not recognized: \{'lr'|Could not interpret optimizer identifier|was called without a call to `get_gradients
  if_seen: [keras-3]
  cause: *keras-3
  fix: *for-keras-3
  example: |
    File "keras/src/optimizers/base_optimizer.py", line 90, in __init__
    AttributeError: 'Adam' object has no attribute 'lr'

keras-3-back-end:
  kind: keras3
  match: |
    Horovod's Keras API needs the TensorFlow back end
  cause: Keras 3 is set to another back end than TensorFlow, perhaps in ~/.keras/keras.json.
  fix: export KERAS_BACKEND=tensorflow
  example: "RuntimeError: Horovod's Keras API needs the TensorFlow back end, not jax: set KERAS_BACKEND=tensorflow."

keras-3-xla:
  kind: keras3
  match: |
    can't reduce gradients inside a function that XLA compiles|No registered 'Horovod\w+' OpKernel for '?XLA|unsupported operations .*XLA_\w+: Horovod
  cause: XLA can't compile Horovod's operations, and on a GPU Keras 3 turns XLA on by default.
  fix: model.compile(..., jit_compile=False)
  example: "No registered 'HorovodAllreduce' OpKernel for XLA_GPU_JIT devices"

replica-guard-warning:
  kind: replicas-differ
  severity: warning
  match: |
    Warning: Horovod's replicas differ at step \d+: the parameter '([^']+)'
  cause: &replicas-differ >-
    The ranks have different values of <name>, so each is training a model of its own. A difference at step 2 was
    usually there from the start.
  fix: &broadcast-the-state |
    After building the model or loading a checkpoint, broadcast from a rank that is up to date:
    hvd.broadcast_parameters(model.state_dict(), root_rank=0); hvd.broadcast_optimizer_state(optimizer, root_rank=0)
    With Keras: callbacks=[hvd.callbacks.BroadcastGlobalVariablesCallback(0)]
    Give every rank the same learning rate. If the ranks are meant to differ: export HOROVOD_CHECK_REPLICAS=0
  example: "ReplicaWarning: Horovod's replicas differ at step 2: the parameter 'fc1.bias' is not the same on every rank"

replica-guard-error:
  kind: replicas-differ
  match: |
    Horovod's replicas differ at step \d+: the parameter '([^']+)'
  cause: *replicas-differ
  fix: *broadcast-the-state
  example: "ReplicaError: Horovod's replicas differ at step 100: the parameter 'fc1.bias' is not the same on every rank"

learning-rates-differ:
  kind: replicas-differ
  match: |
    Horovod's ranks used different learning rates at step \d+
  cause: The ranks' learning rates differ, usually because a scheduler went by something that is each rank's own.
  fix: |
    Give ReduceLROnPlateau a value that all ranks share: scheduler.step(hvd.allreduce(loss))
    If a scheduler steps with each batch and the epoch ends with last = hvd.join(), follow that with
    scheduler.load_state_dict(hvd.broadcast_object(scheduler.state_dict(), root_rank=last))
  example: "ReplicaError: Horovod's ranks used different learning rates at step 40: [0.1] and [0.01], so they are"

data-not-shared-out:
  kind: replicas-differ
  severity: warning
  match: |
    Horovod's ranks all computed the same gradients
  cause: Every rank trains on the same batches, so more ranks only repeat the work of one.
  fix: "Give the loader a sampler: DistributedSampler(dataset, num_replicas=hvd.size(), rank=hvd.rank())"
  example: "ReplicaWarning: Horovod's ranks all computed the same gradients, so they seem to train on the same data."

ranks-out-of-step:
  kind: replicas-differ
  match: |
    Horovod's ranks are out of step: some have called optimizer\.step
  cause: Some ranks skipped optimizer.step(), or ran more backward passes before it than the others.
  fix: |
    Decide whether to skip a step from something that all ranks share, such as hvd.allreduce(loss) or the gradients.
    If the ranks have different numbers of batches, call hvd.join() at the end of each epoch.
    If they accumulate different numbers of batches, set backward_passes_per_step to the largest.
  example: "RuntimeError: Horovod's ranks are out of step: some have called optimizer.step() 3 times and some 4 times."

backward-interrupted:
  kind: replicas-differ
  match: |
    Horovod's ranks are out of step: a backward pass was interrupted
  cause: The script caught an error in backward(), often a lack of memory, and went on without the other ranks.
  fix: Let the error end the job, and lower the batch size. Gradients that have been sent can't be taken back.
  example: "RuntimeError: Horovod's ranks are out of step: a backward pass was interrupted after some of its gradients"

backward-on-some-ranks:
  kind: replicas-differ
  match: |
    Horovod's ranks are out of step: this rank ran a backward pass that others did not
  cause: Some ranks ran a backward pass and went on training, while the others were waiting in another collective.
  fix: |
    For a pass on some ranks only, use torch.autograd.grad(), or put it inside `with optimizer.skip_synchronize():`.
    If a rank leaves out a pass because its batch is empty, have it call optimizer.step() where the others do.
  example: "RuntimeError: Horovod's ranks are out of step: this rank ran a backward pass that others did not, and they"

gradients-changed-while-postponed:
  kind: replicas-differ
  match: |
    Gradients were changed before Horovod had reduced them\. backward\(\) could not
  cause: The script clipped or cleared gradients that were not yet reduced, since some ranks had run no backward pass.
  fix: Call optimizer.synchronize() on every rank before that, and optimizer.step() inside skip_synchronize().
  example: "RuntimeError: Gradients were changed before Horovod had reduced them. backward() could not reduce them"

different-models:
  kind: replicas-differ
  match: |
    Horovod's ranks have wrapped different optimizers|Horovod can't broadcast the optimizer's state
    Horovod can't broadcast '[^']+': (?:only one of rank|it is a )
  cause: The ranks have built different models or optimizers.
  fix: |
    Build them, and call add_param_group, outside any `if hvd.rank() == 0`. Take sizes such as the number of classes
    from the whole data set and not from a rank's share of it.
  example: "ValueError: Horovod can't broadcast 'head.bias': only one of rank 1 and the root has it."

state-needs-loading:
  kind: replicas-differ
  match: |
    Horovod can't broadcast '([^']+)': it differs on rank
  cause: <name> differs between the ranks, and a state_dict holds only a copy of it, as with quantized or extra state.
  fix: "Pass the model in place of its state_dict: hvd.broadcast_parameters(model, root_rank=0)"
  example: "ValueError: Horovod can't broadcast 'fc._extra_state': it differs on rank 1, and can't be changed through"

gradients-changed-early:
  kind: replicas-differ
  severity: warning
  match: |
    Warning: Gradients were changed before Horovod had reduced them, because fewer
  cause: &changed-early >-
    A step came after fewer backward passes than backward_passes_per_step, as at the end of an epoch, so the script
    clipped or scaled each rank's own gradients and not their average.
  fix: &synchronize-first |
    Call optimizer.synchronize() before changing the gradients, and step inside `with optimizer.skip_synchronize():`
  example: "UserWarning: Gradients were changed before Horovod had reduced them, because fewer than"

gradients-changed-early-error:
  kind: replicas-differ
  match: |
    Gradients were changed before Horovod had reduced them, because fewer
  cause: *changed-early
  fix: *synchronize-first
  example: "RuntimeError: Gradients were changed before Horovod had reduced them, because fewer than"

gradient-not-reducible:
  kind: replicas-differ
  match: |
    Horovod can't reduce (?:gradients from backward|a gradient with the layout)|Horovod has reduced the gradient of .* for another optimizer
  cause: The script asks for gradients that Horovod can't combine into what one process would compute.
  fix: |
    Replace backward(create_graph=True) with torch.autograd.grad(..., create_graph=True), keep gradients dense or
    sparse_coo, and give optimizers that share a parameter the same op and process set.
  example: "RuntimeError: Horovod can't reduce gradients from backward(create_graph=True), since their graph is this"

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

estimator-libraries:
  kind: spark-estimator
  match: |
    No module named '?(?:petastorm|pyarrow\.\w)|module 'pyarrow[\w.]*' has no attribute|'pyarrow\.[\w.]+' object has no attribute
    cannot import name '\w+' from 'pyarrow|'_?ParquetDataset\w*' object has no attribute|unexpected keyword argument '(?:validate_schema|metadata_nthreads)'
    Keyword '\w+' is not yet supported with the new Dataset API|Only support pytorch_lightning version|Unable to load libhdfs|Unable to load libjvm
  cause: Horovod's estimators, Petastorm and this pyarrow are incompatible. pyarrow 11 changed functions they call.
  fix: |
    hvdkit's Horovod works with today's pyarrow.
    <rebuild --gloo>
    With upstream's Horovod: pip install 'pyarrow<11' petastorm
  example: "AttributeError: 'pyarrow.lib.Schema' object has no attribute 'to_arrow_schema'"

estimator-refused:
  kind: spark-estimator
  match: |
    ValueError: (?:TorchEstimator needs |No input_shapes can fit|input_shapes(?:: .* doesn't fit|=.* must list one shape))
    ValueError: (?:The columns .* suggest input_shapes|With transformation_fn or a data_module|With sample_weight_col, loss)
    ValueError: (?:Column '.*' (?:holds nulls\. Drop|is of type .*no tensor shape)|The DataFrame has no column '.*'\. It has)
  cause: TorchEstimator can't train with these parameters on this DataFrame.
  fix: Change the parameter or the column that the message names.
  example: "ValueError: Column 'age' holds nulls. Drop or fill them."

estimator-parameters:
  kind: spark-estimator
  match: |
    free variable 'loss_fns'|(?:Model|Loss) parameter is required|Optimizer must be provided either as a parameter
    (?:Feature|Label|Validation) columns? .*(?:does not exist in the DataFrame|not found in training DataFrame|must equal)
    Parameter label_columns cannot be None|At most one of parameters "backend" and "num_proc"|No (?:rows|data) found in \w+ dataset
  cause: The estimator lacks a parameter, or its columns and shapes don't fit the DataFrame.
  fix: &estimator |
    Give it model, optimizer, loss, feature_cols and label_cols; a TorchEstimator also needs input_shapes:
    TorchEstimator(..., loss=torch.nn.MSELoss(), input_shapes=[[-1, 784]])
  example: "NameError: free variable 'loss_fns' referenced before assignment in enclosing scope"

estimator-metadata:
  role: noise
  match: |
    PetastormMetadataError|Failed loading Unischema from metadata
  example: "PetastormMetadataError: Could not find _common_metadata file."

estimator-failed:
  kind: spark-estimator
  role: symptom
  match: |
    (?-i:(?:Type|Name|Attribute|Index|Key|Value|Import|UnboundLocal|Assertion)Error)
    No module named '?(?:pytorch_lightning|tensorboard|pyarrow|fsspec|pyspark|pandas|h5py)
  after: in-estimator
  cause: The estimator's own code failed. Most often a parameter is missing, or its data libraries are too new for it.
  fix: *estimator
  example: |
    File "horovod/spark/torch/remote.py", line 278, in prepare_batch
    TypeError: 'NoneType' object is not iterable

horovod-shadowed:
  kind: api-misuse
  match: |
    No module named .*; 'horovod' is not a package
  cause: A file of yours called horovod.py is imported in place of Horovod.
  fix: Rename that file, and delete its .pyc in __pycache__.
  example: "ModuleNotFoundError: No module named 'horovod.torch'; 'horovod' is not a package"

shadowed-package:
  role: unknown
  match: |
    No module named .* is not a package
  example: "ModuleNotFoundError: No module named 'torch.nn'; 'torch' is not a package"

package-missing:
  kind: worker-environment
  role: symptom
  match: |
    No module named '?(horovod|tensorflow\w*|tf_keras|keras|torch\w*|mxnet|numpy|scipy|pandas|sklearn|mpi4py|cloudpickle|psutil|yaml|six|absl)(?:\.[\w.]+)?(?:'|\s|$)
    No module named '?(pyspark|py4j|ray|pyarrow|fsspec|filelock|packaging|setuptools|pkg_resources|tqdm|h5py|PIL|cv2|matplotlib|tensorboard\w*)(?:'|\s|$)
    No module named '?(transformers|datasets|pytorch_lightning|lightning|apex|timm|einops|wandb|mlflow|google|encodings|requests|boto3|cffi)(?:'|\s|$)
  if_seen: [launched]
  not_after: building
  cause: A rank's Python lacks <name>. The workers run another Python than the launcher, or it isn't installed.
  fix: |
    Compare the two Pythons: which python; srun which python
    Load the module in the job script, and start the ranks with $(which python). Spark takes it from PYSPARK_PYTHON.
  example: "[1,4]<stderr>:ModuleNotFoundError: No module named 'horovod'"

not-shipped:
  kind: user-module-missing
  match: |
    Error: The files to ship come to .* past the limit|ShipError: include: '
  cause: The script's own modules can't be sent to the workers. They are too large, or one in `include` is missing.
  fix: "To see what would be sent: hvdkit imports train.py"
  example: "TooLargeError: The files to ship come to 1.2 GB, past the limit of 50 MB. The largest:"

own-module-missing:
  kind: user-module-missing
  role: symptom
  match: |
    (?:Error|error:).*No module named '?(\w+)|Can't get attribute '\w+' on <module '(\w+)'
  if_seen: [pickled]
  not_after: building
  cause: >-
    The workers can't import <name>. A function is sent to them by pickle, without the modules that it uses, and
    Spark's addPyFile doesn't reach Horovod's ranks.
  fix: |
    Put it where every host can read it, and pass that folder in PYTHONPATH, or install it there with pip.
    To see which of your modules a script needs: hvdkit imports SCRIPT
  example: |
    [1,1]<stderr>:    return cloudpickle.loads(decoded)
    [1,1]<stderr>:ModuleNotFoundError: No module named 'mymodel'

some-module-missing:
  kind: user-module-missing
  role: symptom
  match: |
    (?:Error|error:).*No module named '?(\w+)
  if_seen: [launched]
  not_after: building
  cause: A rank can't import <name>. It is your own module, which that host can't see, or a package that isn't installed.
  fix: |
    To see which of the two: hvdkit imports SCRIPT
    Install a package with pip. Put your own module where every host can read it, and pass that folder in PYTHONPATH.
  example: "[1,1]<stderr>:ModuleNotFoundError: No module named 'mymodel'"
