# Marks: lines that are not failures, but change what other lines mean. A mark is open for the rank that printed it (or
# with `any_rank`, for all ranks), for the next `reach` lines of the log or until a line matches `until`. A mark without
# `reach` is never open, and is only used by `if_seen` and `unless_seen`.
# Don't match what healthy jobs print at every step: that would slow every large log down.

building:
  match: |
    Building wheels? for (?:collected packages: .*)?horovod|Running setup.py \w+ for horovod|running build_ext
    Failed (?:to build|building wheel for) .?horovod|Building horovod|Collecting horovod
    -- Could NOT find |-- The CXX compiler identification|CMake Error|/pip-(?:install|req-build|build)-\S*/setup.py
    Getting requirements to build|python setup.py egg_info|build_meta.py|==> Compiling|horovod\S*/setup.py
    Installing build dependencies|pip-build-env-|/builds-v\d/
  until: Successfully installed (?:.* )?horovod|\+ horovod==|==> Auditing
  reach: 100000
  any_rank: true

isolated:
  match: Installing build dependencies|pip-build-env-|/builds-v\d/|Building wheel for horovod \((?:pyproject|PEP 517)

built:
  match: Successfully (?:built|installed) (?:.* )?horovod|Created wheel for horovod|Built horovod

# Old releases find their flags by compiling test programs, most of which are meant to fail.
test-compile:
  match: -c \S*test_compile/
  until: building '\S+' extension|-c horovod/
  reach: 60

check-build:
  match: Checking whether extension \w+ was built
  until: Extension \w+ was (?:NOT )?built
  reach: 60

# Several processes were started. Any line with a rank's label counts as this too.
launched:
  match: |
    \b(?:srun|mpirun|mpiexec|horovodrun|jsrun|prterun|slurmstepd|torchrun)\b|BAD TERMINATION|Primary job +terminated
    pyspark|org\.apache\.spark|horovod[./](?:spark|ray|runner|run)[./]|ray::|ray\.exceptions|cloudpickle|HorovodRunner

pickled:
  match: pyspark|org\.apache\.spark|horovod[./](?:spark|ray)[./]|run_task\.py|ray::|ray\.exceptions|pickle|HorovodRunner

launched-many:
  match: \b(?:srun|mpirun|mpiexec|horovodrun|jsrun|aprun)\b.* (?:-np?|--ntasks|--num-proc)[ =]?(?:[2-9]|[1-9]\d+)\b
  until: \b(?:srun|mpirun|mpiexec|horovodrun|jsrun|aprun)\b.* -|\+ python
  reach: 5000
  any_rank: true

several-ranks:
  match: |
    \b(?:rank|proc|process|worker)[ :=#]*[1-9]\d* ?(?:of|out of|/) ?\d|Devices: +\['horovod/[cg]pu:0', '
    \brank(?:\(\))?[ :=]*[1-9]\d*[,;/| ]+(?:world.?|hvd.)?size
    \b(?:horovod|hvd|world)[ ._]?size(?:\(\))? *(?:is|=|:) *(?:[2-9]|1\d)

traceback:
  match: Traceback \(most recent call last\)|File "[^"]*", line \d+
  reach: 100

exception-ignored:
  match: Exception ignored (?:in|on|while)|Error in atexit|Error in sys.excepthook
  reach: 12

# These two are open while a traceback's innermost frame, as Python or a notebook writes it, is in that code.
in-estimator:
  match: (?:horovod/spark/(?:torch|keras|lightning|common|data_loaders)|petastorm)/[\w/]+\.py(?:", line|:\d+, in| in \S+\()
  until: \.py(?:", line|:\d+, in| in \S+\()|Traceback \(most
  reach: 200

in-horovod-binding:
  match: horovod/(?:tensorflow|torch)/[\w/]+\.py(?:", line|:\d+, in| in \S+\()
  until: \.py(?:", line|:\d+, in| in \S+\()|Traceback \(most
  reach: 200

# These three stay open until the next traceback.
in-horovod-keras:
  match: horovod/(?:_keras|keras|tensorflow)/[\w/]+\.py(?:", line|:\d+, in| in \S+\()
  until: Traceback \(most
  reach: 200

in-benchmark:
  match: File "[^"]*(?:tf_cnn_benchmarks|benchmark_cnn)
  until: Traceback \(most
  reach: 200

in-horovod-network:
  match: File "[^"]*horovod/(?:run|runner|spark|ray)/\S*(?:network|http_client|_service)\.py
  until: Traceback \(most
  reach: 100

picking-gpu:
  match: gpus?\w*\[hvd\.local_rank\(\)\]
  reach: 20

keras-3:
  match: |
    Keras 3|keras[ =:-]+3\.\d|keras/src/(?:backend/(?:tensorflow|common)|trainers)/|base_optimizer\.py
    python3\.1[2-9]/site-packages/(?:keras|horovod)

calls-variables:
  match: \w\.variables\(\)

benchmark:
  match: 'tf_cnn_benchmarks|benchmark_cnn|v/tower_0/|SingleSess:'

no-tensorflow:
  match: -- Could NOT find Tensorflow

a-framework:
  match: -- Found (?:Tensorflow|Pytorch|Mxnet)

mpi-frames:
  match: mca_(?:btl|pml|coll)_\w+\.so|libmpi\w*\.so|libuc[pt]\.so|libpami\.so|opal_convertor|ompi_(?:op|coll)_|MPIDI?_|MPIR_

gpu-wanted:
  match: |
    Cannot assign a device for operation.*GPU|gpus?\w*\[hvd\.local_rank\(\)\]|visible_device_list|only supports NHWC
    Could not satisfy explicit device specification|No GPUs? (?:found|available|detected)

step-created:
  match: 'srun: (?:Job )?step created'

nccl-chose-a-network:
  match: NCCL INFO Using network (?:Socket|IB)

nccl-uses-cards:
  match: 'NCCL INFO (?:Using network IB|NET/IB ?: Using \[)'

nccl-debug:
  match: NCCL INFO (?:Bootstrap|NET/|Using network|Channel 00|\S+:\d+ -> )|NCCL WARN|NCCL version \d+\.\d+\.\d+\+

fault-handler:
  match: (?:Current thread|Thread) 0x\w+ .*\(most recent call first\)

mpi-without-driver:
  match: library attempted to open the following supporting CUDA libraries

gloo-error:
  match: gloo::IoException|HorovodInternalError:\s*$

cmake-no-lists:
  match: does not contain a CMakeLists.txt

make-failed:
  match: 'make(?:\[\d\])?: \*\*\* .*Error|ninja: build stopped'

efa-fork:
  match: Libfabric EFA provider is operating in a condition

banner:
  match: '-{74}\s*$'
  reach: 2

# These lines are kept for the looks.
setting:
  match: |
    ^#SBATCH |^(?:\++ |\$ )?(?:export \w+=|module (?:load|use) |(?:\.|source) \S+/activate)
    ^(?:\++ |\$ )?(?:\S*/)?(?:srun|mpirun|mpiexec|horovodrun) (?:-|\S*python)|NCCL_\w+ set by environment to|NCCL INFO Using network

# The scheduler has begun to signal the ranks. The job may go on, with another step or after a requeue.
being-stopped:
  match: '\*\*\* (?:JOB|STEP) \S+ (?:ON \S+ )?CANCELLED AT|PBS: job killed|srun: (?:Job step aborted|forcing job termination|Force Terminated)'
  reach: 200
  any_rank: true

# The job has ended for good.
job-ended:
  match: '\*\*\* JOB \S+ ON \S+ CANCELLED AT \S+ (?:\*\*\*|DUE to SIGNAL)|CANCELLED AT \S+ DUE TO TIME LIMIT|PBS: job killed: walltime'
  reach: 100000
  any_rank: true

loader-worker:
  match: in DataLoader worker process|DataLoader worker \(pid
