# Errors while loading Horovod and the libraries that it needs.

build-gone:
  kind: worker-environment
  match: 'the build under this environment.* is gone|/builds/\S+/activate\.c?sh: No such file|cannot open \S*/builds/\S+/activate\.sh'
  look: python
  cause: The build that this job or environment was made for has been removed, or isn't mounted here.
  fix: |
    Load today's horovod module, and write the job script again: hvdkit job -- python train.py
    Before that, move an environment of your own: hvdkit extend DIR --move
  example: "error: the build under this environment, horovod/0.28.1-pytorch-openmpi-20260131.4f2a, is gone."

old-runtime:
  kind: libstdcxx-too-old
  match: |
    version .((?:GLIBCXX|CXXABI|GCC)_[\d.]+)' not found|version ((?:GLIBCXX|CXXABI)_[\d.]+) not defined
    undefined (?:symbol: |reference to ).*(?:version |@+)((?:GLIBCXX|CXXABI)_[\d.]+)
    undefined symbol: (_ZNSt6thread\w*|_ZSt\d+__throw\w*|_ZNSt15__exception_ptr\w*|_ZSt21ios_base\w*|_Z(?:NK?|TTN|TVN)St7__cxx11\w*|__cxa_\w+)
    version .(GLIBC_[\d.]+)' not found
  cause: The C or C++ runtime that loads lacks <name>, so it is older than the one that this library was built with.
  fix: |
    <on GLIBC_>Build on the node with the oldest system, or run in a container of the system that it was built on.
    <else>Load the compiler module that you built with; or, in conda: conda install -c conda-forge libstdcxx-ng
  example: "ImportError: /lib64/libstdc++.so.6: version `GLIBCXX_3.4.30' not found"

remote-program:
  kind: worker-environment
  match: |
    \b(orted|prted|hydra_pmi_proxy|hydra_bstrap_proxy|pmi_proxy|mpispawn): (?:command not found|not found|No such file|Permission denied)
    command not found: (orted|prted)|execve\(\): \S*?([\w.-]+): No such file|execvp error on file \S*?([\w.-]+) \(No such
    unable to run (bstrap_proxy) on .*exit code 32512|was not able to find the executable "(orted|prted)" in
    \b(?:orted|prted|hydra_\w+|pmi_proxy): error while loading shared libraries|Failed to execvp\(\)|problem with execution of \S+ +on
    \brank: (?:line )?\d+: (?:exec: )?\S*?([\w.-]+): (?:not found|No such file)
  look: python
  cause: A host that was to run ranks can't find a program or its libraries.
  fix: |
    <on execv|execution of|rank:>Check the name's spelling, and that the job's script loads the program's module before the launcher.
    Keep MPI and the environment on a shared file system. ssh passes on no modules, so use srun, or: $(which mpirun) -x PATH -x LD_LIBRARY_PATH ... $(which python) train.py
  example: "bash: orted: command not found"

mpi-library-mix:
  kind: mpi-library-mix
  match: |
    \b(lib(?:mpi|open-(?:pal|rte)|pmix?|prrte|fabric|uc[pstm]|hwloc|mca_|hcoll|psm)[\w-]*\.so[.\d]*): cannot open shared
    (?:cannot load|Library not loaded: \S*lib)(MPI)(?: library|\.)
    symbol lookup error: \S*/(mca_\w+)\.so: undefined symbol|opal_shmem_base_select failed
    undefined symbol: (?:_ZN?K?\d*)?(?:ompi_|opal_|orte_|prte_|mca_|pmix_|P?MPI[RXD]?[_\d]|MPII_|hwloc_|uc[pstm]_|fi_|PMI2?_)
    (?:libmpi|libopen-|mca_|libpmix|libuc[pst])[\w.-]*: (?:undefined symbol|symbol \w+,? version)|Symbol .ompi_\w+' has different size
    version .(?:FABRIC|IBVERBS|MLX5|RDMACM)_[\w.]+' not found|UCP version is incompatible|UCP API version is incompatible
    Open MPI detected a mismatch in versions|An unexpected version of PMIx was loaded|but it supports the wrong MCA
    it loads .*, not (?:Open MPI|Intel MPI|MVAPICH|Cray MPICH|MPICH)|MPI\w* gets \S+ instead of its own
    mpi4py.MPI.\w+ size changed|Local host is running a different version of Open MPI|MPI library version mismatch
    process_repository_item .*has bad prefix|uses an MCA interface that is not recognized
    Failing at address: 0x440000[0-9a-f]{2}\b
  look: mpi
  cause: MPI's libraries, plug-ins or files are missing, or aren't all from the MPI that Horovod was built with.
  fix: |
    <on component|_base_open|opal_init>Look for settings that name what this MPI lacks: env | grep -E 'OMPI_|OPAL_|PMIX_'
    Load the MPI module that you built with, and have no other on LD_LIBRARY_PATH, on any host. To see what loads, and from where: hvdkit doctor
    <on cannot open shared>In conda, an `external` build of an MPI holds no library; the site's must be on LD_LIBRARY_PATH.
    <on mca_>If Open MPI was installed over an older one, delete that folder and install it again.
    <on supposed to get help|opal_shmem>If Open MPI was moved, as HPC-X is: export OPAL_PREFIX=/its/folder
    If the MPI has changed since, build Horovod and mpi4py again.
  example: "ImportError: libmpi.so.40: cannot open shared object file: No such file or directory"

mpi-parts-disagree:
  like: mpi-library-mix
  role: symptom
  match: |
    Fatal error in \w*Comm_(?:dup|rank|size|set_errhandler): Invalid communicator|MPI_Comm_(?:dup|rank|size).*: Invalid communicator
    Data unpack (?:would read past end of buffer|had inadequate space)|opal_hwloc_base_free_topology|UNPACK-(?:PAST-END|INADEQUATE)|PMIX ERROR: (?:PMIX_ERR_)?PACK.MISMATCH
    Sorry! +You were supposed to get help about

pmix-security:
  kind: launcher-mismatch
  match: "pmix_psec_base_open failed|PMIX ERROR: (?:PMIX_ERR_)?INVALID.CRED|psec: munge failed to create credential"
  cause: The MPI's PMIx and the launcher's don't agree on how to authenticate, or on their shared-memory store.
  fix: |
    <on gds_|dstore|pmix_shmem|pmix_esh>export PMIX_MCA_gds=hash
    <else>Run the ranks as yourself, also in a container, and: export PMIX_MCA_psec=native
  example: "  pmix_psec_base_open failed"

pmix-lacks-munge:
  like: pmix-security
  role: suspect
  severity: warning
  match: "Component: +munge"

mpi-component:
  like: mpi-library-mix
  role: symptom
  match: A requested component was not found, or was unable|(?:opal|orte|prte|pmix)_\w+_base_open failed|It looks like opal_init failed
  unless_seen: [pmix-lacks-munge]

nccl-library:
  kind: nccl-runtime
  match: |
    libnccl\.so[.\d]*: cannot open shared|undefined symbol: p?(?-i:nccl[A-Z])|Mismatched NCCL version|it loads .*, not \S*libnccl
    nccl\w+ failed: invalid data type
  cause: The NCCL that loads is missing, or is another version than the one Horovod or the framework was built with.
  fix: "Have exactly one NCCL on LD_LIBRARY_PATH: the framework's own, if it has one. To list the NCCLs found: hvdkit doctor"
  example: "libtorch_cuda.so: undefined symbol: ncclCommRegister"

framework-mismatch:
  kind: framework-mismatch
  match: |
    undefined symbol: _Z[A-Z]*(?:10tensorflow|3tsl|3xla|4absl|15stream_executor|3c10|2at|5torch|6caffe2|5mxnet|6google|8pybind11)
    mpi_lib\S*: undefined symbol|undefined symbol: (?:THP|THC|_?Py[A-Z])|Symbol not found: __Z\w*(?:tensorflow|c10|torch)
    lib(?:tensorflow_\w+|torch\w*|c10\w*|caffe2\w*|mxnet)\.so[.\d]*: cannot open shared|_pywrap_tensorflow_internal\.so: cannot open
    Op type not registered 'Horovod|module '\w+' has no attribute 'horovod_\w+'
    HorovodVersionMismatchError|Framework \w+ installed with version \S+ but found version
    'builtin_function_or_method' object has no attribute '_tf_api_names
  cause: Horovod, the framework or NumPy isn't the version, or the C++ ABI, that the others were built for.
  fix: |
    <on _tf_api_names>TensorFlow up to 2.22 needs: pip install 'numpy<2.6'
    <on /.local/>Packages in ~/.local may hide the environment's own: export PYTHONNOUSERSITE=1
    <else><rebuild>
    <else>With pip, keep your HOROVOD_GPU_OPERATIONS: pip install --no-build-isolation --no-cache-dir --force-reinstall --no-deps horovod
  example: "horovod/torch/mpi_lib_v2.so: undefined symbol: _ZN3c106detail14torchCheckFailEPKcS2_jRKSs"

not-built:
  kind: extension-missing
  match: |
    Error: Extension horovod\.\w+ has not been built|module 'horovod\.torch' has no attribute '(?:init|is_initialized|shutdown|(?:local_)?(?:rank|size)|\w+_(?:built|enabled))'
    cannot import name '?mpi_lib|No module named '?horovod\.\w+\.mpi_lib|horovod/\w+/mpi_lib\S*: cannot open shared
    (?:MPI|Gloo) support has not been built|Neither MPI nor Gloo support has been built|Horovod has not been built with MPI
    Gloo support is required to use elastic|Horovod MPI is not enabled|Horovod build does not support
    Failed to determine if \w+ support has been built
    with GPU device but not compiled with CUDA|has no attribute 'horovod_torch_\w+_cuda_
    This Horovod was built without GPU support
  look: build
  cause: This Horovod lacks its extension for the framework, or the MPI, Gloo or GPU support that the job uses.
  fix: |
    <on GPU|_cuda_>Load a module that was built for GPUs; or, with a CUDA build of the framework:
    <on GPU|_cuda_><build --gpu nccl>
    <on Gloo|MPI support|with MPI|MPI is not>Load your MPI's module, and build again.
    <on Gloo|MPI support|with MPI|MPI is not><rebuild --gloo>
    <else><rebuild>
    With pip, demand it in HOROVOD_WITH_PYTORCH=1, HOROVOD_WITH_TENSORFLOW=1, HOROVOD_WITH_MPI=1 or HOROVOD_GPU_OPERATIONS=NCCL:
    pip install -v --no-build-isolation --no-cache-dir --force-reinstall --no-deps horovod
  example: "ImportError: Extension horovod.tensorflow has not been built: mpi_lib.so not found"

not-built-warning:
  like: not-built
  role: suspect
  severity: warning
  match: Extension horovod\.\w+ has not been built|Warning! MPI libs are missing
