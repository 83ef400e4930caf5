# Configuring and compiling.

compiler-killed:
  kind: out-of-space
  match: |
    Killed signal terminated program cc1|internal compiler error: Killed|virtual memory exhausted|cc1plus: out of memory
    ld terminated with signal 9|nvcc error +: .* died due to signal 9
  cause: The compiler ran out of memory. Each compiler process takes up to 2.4 GB, and upstream's build starts eight.
  fix: |
    Repeat your hvdkit install command with: --jobs 1
    With pip: export MAKEFLAGS=-j1
  example: "c++: fatal error: Killed signal terminated program cc1plus"

disk-full:
  kind: out-of-space
  match: No space left on device|Disk quota exceeded
  after: building
  cause: The disk, or your quota on it, filled up during the build.
  fix: |
    Repeat your hvdkit install command with: --build-dir /scratch/$USER/build --cache-dir /scratch/$USER/cache
    With pip: export TMPDIR=/scratch/$USER
  example: |
    running build_ext
    fatal error: error writing to /tmp/cc7.s: No space left on device

unknown-certificate:
  kind: unknown-certificate
  match: |
    invalid peer certificate: UnknownIssuer
    certificate verify failed: (?:unable to get (?:local )?issuer|self.signed) certificate
  cause: No trusted authority signed the server's certificate. A site's mirror or proxy often has an authority of its own.
  fix: |
    Ask your admin for that authority's certificate, then: export SSL_CERT_FILE=/path/to/site-ca.pem
    With pip alone: export PIP_CERT=/path/to/site-ca.pem
  example: "  cause: invalid peer certificate: UnknownIssuer"

oneccl:
  kind: oneccl-leak
  match: |
    (?:oneapi/ccl\.hpp|\bccl\.h(?:pp)?)'?:? (?:No such file|file not found)|cannot find -lccl\b
    \blibccl\.so[.\d]*: cannot open|undefined (?:symbol: |reference to .)(?:_ZNK?3ccl|ccl::|ccl_\w+)
    \bccl_operations\.(?:h|cc):[\d:]+ (?:fatal )?error|oneapi/ccl\S*:[\d:]+ (?:fatal )?error
    No rule to make target \S*/libccl\.so|/libccl\.so\S*(?:', needed by|: undefined)
    not supported (?:yet with oneCCL|in CCL)|\|CCL_ERROR\||\bccl::(?:v1::)?exception
  cause: Horovod was built with oneCCL, as it is whenever CCL_ROOT is set, which Intel's oneAPI environment does.
  fix: |
    <build>
    With pip: unset CCL_ROOT HOROVOD_CPU_OPERATIONS, then build again with --no-cache-dir
  example: "ccl_operations.h:24:10: fatal error: oneapi/ccl.hpp: No such file or directory"

framework-not-importable:
  kind: build-isolation
  role: symptom
  match: (?:^|[^- ]) *Could NOT find (?:Tensorflow|Pytorch|Mxnet)\b
  cause: >-
    The build can't import the framework. pip and uv build in an empty environment that can't see your packages; or the
    framework isn't installed, or its import fails.
  fix: |
    <build>
    With pip, install the framework first, then: pip install --no-build-isolation --no-cache-dir horovod
  example: "  Could NOT find Tensorflow (missing: Tensorflow_LIBRARIES) (Required is at"

no-framework-at-all:
  like: framework-not-importable
  role: suspect
  match: -- Could NOT find Pytorch
  if_seen: [no-tensorflow]
  unless_seen: [a-framework]

isolated-import:
  like: framework-not-importable
  role: suspect
  match: No module named '?(?:torch|tensorflow)'?\s*$
  after: building
  if_seen: [isolated]
  unless_seen: [a-framework, built]

optional-framework:
  role: noise
  match: No module named '?(?:mxnet|torch|tensorflow)\b'?\s*$
  after: building

import-failed:
  like: framework-not-importable
  role: suspect
  match: import (?:tensorflow|torch) failed, is it installed
  unless_seen: [built]

build-requirement:
  like: no-build-tool
  match: No module named '?(packaging|setuptools|wheel|cffi|cmake|pkg_resources|skbuild)\b
  after: building
  unless_seen: [built]

no-build-tool:
  kind: build-isolation
  match: |
    Failed to install temporary CMake|No such file or directory: 'cmake'|Could not find CMake|Permission denied: 'cmake'
    CMake [\d.]+ or higher is required|CMake failed: \[Errno|Cannot find CMake|Cannot compile Gloo without CMake
    No CMAKE_(?:CXX|C)_COMPILER could be found|CMAKE_(?:CXX|C)_COMPILER not set|unable to find a build program
    (?:error trying to exec|cannot execute) 'cc1plus'|unable to execute '\S*(?:gcc|g\+\+|-cc|-c\+\+)'
    Could not find (?:the )?compiler (?:set|specified) in (?:the )?environment variable (?:CXX|CC)\b
    \b(?:Python|pyconfig)\.h'?:? (?:No such file|file not found)|cannot find -lpython\d
  cause: The build lacks a tool, a header or a Python module that it needs.
  fix: |
    <on compiler|build program|execute|cc1plus>Load your site's compiler (module load gcc), or install g++ and make. For a stack, add --compiler conda-forge.
    <on Python.h|pyconfig|-lpython>Install python3-dev or python3-devel, or use a Python from conda or uv.
    <else><build>
    <else>With pip: pip install 'setuptools<81' wheel packaging 'cmake<4' && pip install --no-build-isolation horovod
  example: "RuntimeError: Failed to install temporary CMake. Please update your CMake to 3.13+"

no-submodules:
  kind: build-isolation
  match: 'third_party/\w*gloo\s*$|third_party/gloo.*does not contain a CMakeLists|(?:LBFGS\.h|Eigen/\w+|boost/lockfree/\S+): No such file'
  if_seen: [cmake-no-lists, compile-error]
  unless_seen: [built]
  cause: The source lacks its third_party folders, as GitHub's archives and plain clones do.
  fix: git submodule update --init --recursive
  example: |
    /src/horovod/third_party/gloo
    does not contain a CMakeLists.txt file.

no-mpi:
  kind: mpi-not-found
  match: |
    (?:^|[^- ]) *Could NOT find MPI|MPI is not installed, try changing|Cannot link MPI programs
    \bmpi\.h'?:? (?:No such file|file not found)|cannot find -lmpi|cannot open source file "mpi\.h"
    wrapper compiler was unable to find the specified compiler|(?:mpicxx|mpicc): line \d+: \S+: (?:command )?not found
    One of Gloo or MPI are required for Horovod
    'MPI_(?:Comm_create_group|COMM_TYPE_SHARED|Comm_split_type)' was not declared|initializing argument \d of 'int MPI_
    error: invalid conversion from 'const void ?\*' to 'void ?\*'
  cause: The build finds no MPI 3 that it can compile with. CMake follows MPI_HOME, I_MPI_ROOT, then mpicxx on PATH.
  fix: |
    Load your MPI's module, and check that this works: mpicxx --version
    <build>
    For a stack, conda-forge has an MPI. Repeat your hvdkit install command with: --mpi openmpi
  example: "CMake Error: Could NOT find MPI (missing: MPI_CXX_FOUND)"

mpi-left-out:
  like: no-mpi
  role: suspect
  match: |
    -- Could NOT find MPI|(?:mpicxx|mpic\+\+) -show failed|is MPI in \$PATH|No such file or directory: 'mpicxx'
  unless_seen: [built]

no-nccl:
  kind: nccl-not-found
  match: |
    Could NOT find NCCL|[nr]ccl\.h'?:? (?:No such file|file not found)|cannot find -l[nr]ccl|NCCL 2.0 library or its later
    Horovod requires NCCL 2|No rule to make target \S*libnccl|libnccl\S*', needed by|requires NCCL version >=
    error: '(?-i:nccl[A-Z])\w+' (?:was not declared|does not name)|undefined reference to .(?-i:nccl[A-Z])
    libnccl\S*.*(?:file format not recognized|recompile with -fPIC)
  cause: The build finds no NCCL header and library that it can use. NVIDIA's wheel lacks libnccl.so, which CMake looks for.
  fix: |
    <build --gpu nccl>
    With pip: export HOROVOD_NCCL_HOME=/path/to/nccl HOROVOD_NCCL_LINK=SHARED
    If the header and the library lie apart, set HOROVOD_NCCL_INCLUDE and HOROVOD_NCCL_LIB.
  example: "Could NOT find NCCL (missing: NCCL_INCLUDE_DIR NCCL_LIBRARY)"

cmake-status:
  role: noise
  match: -- Could NOT find\b

old-compiler:
  kind: source-too-old
  match: |
    #error .*(?:requires|need) (?:at least )?(?:GCC|a newer)|You're trying to build PyTorch with a too old version of GCC
    c\+\+: error: unrecognized command.line option '-std=|does not know the compile flags to use to enable it
    Could not find compiler compatible with this \w+ installation|Your version of g\+\+ is|is not compatible with g\+\+
    Compiler .* is not usable for this
  unless_seen: [built]
  cause: This C++ compiler's version doesn't suit the framework.
  fix: |
    Load another compiler's module (module avail gcc), or name one in CC and CXX.
    For a stack, conda-forge has one. Repeat your hvdkit install command with: --compiler conda-forge
  example: "c++: error: unrecognized command line option '-std=c++17'"

cuda-toolchain:
  kind: cuda-toolchain
  match: |
    Unsupported gpu architecture|Value '(?:sm|compute)_\w+' is not defined for option|Could not choose GPU architectures
    Unknown CUDA Architecture Name|CUDA_ARCHITECTURES (?:is empty|must be)|Failed to detect a default CUDA architecture
    unsupported (?:GNU|clang|ICC|Microsoft Visual Studio) (?:version|configuration)|nvcc fatal +: .*host compiler
    std_function\.h.*parameter packs not expanded|identifier "(?:_Float\d+x?|__builtin_\w+)" is undefined
    GPU support was requested,? but this \w+ installation|installation does not support (?:CUDA|ROCm)
    (?:cuda_cmake_macros|cuda_config)\.h: No such file|Torch not compiled with CUDA enabled
  cause: nvcc, the host compiler, the GPU architecture and the framework don't suit each other.
  fix: |
    <on architecture|gpu-name|is not defined for option>Name an architecture that this nvcc knows, with pip in HOROVOD_BUILD_CUDA_CC_LIST.
    <on architecture|gpu-name|is not defined for option><build --cuda /path/to/cuda --cuda-arch 80,90>
    <on GPU support|not support CUDA|not support ROCm|No such file|not compiled>Install the framework's CUDA build; or, for CPUs with pip: unset HOROVOD_GPU_OPERATIONS HOROVOD_GPU_ALLREDUCE
    <else>Use a newer CUDA or an older GCC (with pip: CC, CXX and CUDAHOSTCXX). Repeat your hvdkit install command with: --compiler conda-forge=12
  example: "nvcc fatal   : Unsupported gpu architecture 'compute_30'"

no-cuda-toolkit:
  kind: cuda-toolchain
  match: |
    Could NOT find CUDA|No CMAKE_CUDA_COMPILER could be found|CMAKE_CUDA_COMPILER not set|Failed to find nvcc
    CUDA library was not found|Could not find `?nvcc|Specify CUDA_TOOLKIT_ROOT_DIR|CUDA_HOME environment variable is not
    \b(?:cuda\w*|cublas\w*|cusparse|cusolverDn|crt/\w+|nv/target|thrust/\w+|hip/\w+)(?:\.h)?: No such file or directory
    cannot find -l(?:cudart|cudadevrt|culibos)|\bnvcc: (?:command )?not found|target "CUDA::\w+" but
    FOUND_LIB_cudart\s*$|CUDA_\w+_LIBRARY \(ADVANCED\)|HIP library and/or ROCm header files not found
  unless_seen: [built]
  cause: The build finds no complete CUDA toolkit, or its nvcc fails. The driver and NVIDIA's wheels are not enough.
  fix: |
    Compare `which -a nvcc` and `nvcc --version` with the framework's CUDA, and name one toolkit (with pip, in HOROVOD_CUDA_HOME).
    <build --cuda /path/to/cuda>
  example: No CMAKE_CUDA_COMPILER could be found.

nvcc-failed:
  like: no-cuda-toolkit
  role: symptom
  match: |
    (?:ptxas|nvlink) (?:fatal|error) *:|nvcc fatal *: (?:Value|Unknown|redefinition|A single|Cannot find|Path to|Don.t know|Option)
    \.(?:cu|cuh|h|hpp|hxx)\(\d+\): ?(?:catastrophic )?error|The CUDA compiler\s*$
    Compiling the CUDA compiler identification source file|\.cu:[\d:]+ (?:fatal )?error|dialect "CUDA\d+"
    undefined reference to .(?:__)?cuda[A-Z]

source-too-old:
  kind: source-too-old
  match: |
    Compatibility with CMake < 3\.5 has been removed|No module named '?distutils\b
    torch\.utils\.ffi is deprecated|No module named '?setuptools\.command\.test|Unable to determine (?:PyTorch|TensorFlow) version
    Non-compatible flatbuffers version|Your (?:TensorFlow|PyTorch) version (?:\S+ )?is outdated
    fatal error: '?(?:highwayhash|xla|tensorflow|tsl|absl|third_party|mlir|llvm|ml_dtypes|THC?|ATen|c10|torch)/\S+ (?:No such|file not)
  unless_seen: [built]
  cause: Horovod's source, unchanged since 2023, doesn't work with this version of the framework, compiler, CMake or Python.
  fix: |
    Build with hvdkit's patches.
    <build>
    With pip alone, or if this log is from hvdkit, take an earlier version of the framework.
  example: Compatibility with CMake < 3.5 has been removed from CMake.

old-standard:
  like: source-too-old
  match: |
    need C\+\+\d\d to compile|C\+\+\d\d or later compatible compiler is required|C\+\+ versions less than C\+\+\d\d are not
    (?:error|note): .* only available (?:from C\+\+\d\d onwards|with .?-std=)|#error .*requires? (?:at least )?C\+\+ ?\d\d
    error: '(?:optional|string_view|variant|\w+_v|\w+_t)' (?:in namespace 'std' does not name|is not a member of 'std')
  if_seen: [compile-error, make-failed]

compile-error:
  like: source-too-old
  role: symptom
  match: |
    (?:horovod|tensorflow\w*|torch|mxnet|gloo|third_party|flatbuffers|eigen|absl|c10|ATen|pybind11|c\+\+)/\S*:\d+:(?:\d+:)? (?:fatal )?error:
    \b(?:\w*mpi_ops\w*|adapter\w*|ready_event|cuda_util|operations|message_generated|ATen|C\+\+17)\.(?:cc|h):[\d:]+ error:
    multiple definition of .(?:gloo|horovod)|#error.* C\+\+ ?\d\d
  unless_seen: [built]
