# All that differs between MPIs. Every route reads this table; a new MPI is one more row.
# Rows are tried in order.
#
#   version        matches the start of MPI_Get_library_version's text; the group is the version
#   confirm        a second question, where two MPIs share that text: a `pattern` in it or in what a `command` prints,
#                  or else a text in the library's file
#   modules        matches the names that sites give its modules
#   root_variable  the variable in which it expects its own prefix
#   compiler       a compiler driver that must be used in place of the plain one
#   package        how to get it where the site has none
#   spack          the Spack packages that provide it; the first stands for a site's installation
#   conda_abi      the variant of conda-forge's MPI programs (mpi4py, say) that runs on it; {major} is its own
#   cuda_aware     whether it takes device pointers, or the question that tells
#   build_env,     variables, each with its reason. A value may use {prefix}, {cxx} and {cuda_arch}. `folders` are
#   run_env        prepended, those that exist under the prefix. `when: gpu-mpi` is for `--gpu mpi` builds only.
#                  `without` is the kind of failure that follows if it isn't set, of which `doctor` then warns.
#                  `release` limits a variable to one major release of the MPI.
#   yield_when_idle  what makes a waiting rank give up its core, where that costs it no thread support.
#                  `hvdkit tune` tries it, and jobs with one core a rank get it.
#   launch         `alone` on one host, `across_nodes` in a job, as under PBS. Slurm jobs use `srun --mpi=<pmi>`;
#                  where Slurm lacks that, the first of `other_pmis` that it has; with none of them, `across_nodes`.
#                  `pmi2_library` is the variable through which the MPI must be told of Slurm's libpmi2.
#                  `hosts_file` is the option for the job's hosts, where some builds don't ask the scheduler.
#                  `across_nodes` binds nothing: a rank takes its own cores, by its number in the variable `local_rank`.
#                  An MPI without that variable shares out the cores itself.
#                  `forward` is the option that carries a variable to other hosts, where that isn't automatic.
#                  `label` makes each line of output say which rank wrote it.
#                  Default binding would pin a rank to one core and starve the framework's threads.

openmpi:
  title: Open MPI
  version: 'Open MPI v([\w.]+)'
  modules: 'open-?mpi|ompi|hpcx'
  package: {version: "5.0", conda: [openmpi=5.0]}
  spack: [openmpi, hpcx-mpi]
  conda_abi: [mpi * openmpi, "openmpi={major}"]
  cuda_aware:
    command: [ompi_info, --parsable, --all]
    pattern: "(mpi|opal)_built_with_cuda_support:value:true"
  build_env:
    - {name: OMPI_CXX, value: "{cxx}", why: the wrapper would call the compiler that built Open MPI}
  run_env:
    - name: OMPI_MCA_opal_cuda_support
      value: "true"
      when: gpu-mpi
      why: some builds ship with their CUDA support turned off
  yield_when_idle: {OMPI_MCA_mpi_yield_when_idle: "1"}
  launch:
    alone: [mpirun, --bind-to, none, --oversubscribe]
    as_root: [--allow-run-as-root]
    in_system_folder: [--noprefix]  # or it puts /usr/bin, with its python3, first on the ranks' PATH
    pmi: pmix
    across_nodes: [mpirun, --map-by, "ppr:{ranks_per_node}:node", --bind-to, none]
    local_rank: OMPI_COMM_WORLD_LOCAL_RANK
    hosts_file: --hostfile
    forward: -x
    label: [--tag-output]

intelmpi:
  title: Intel MPI
  version: 'Intel\(R\) MPI Library ([\d.]+)'
  modules: 'impi|intel-?mpi|intel-oneapi-mpi|mpi/(intel|20\d\d)'
  root_variable: I_MPI_ROOT
  package: {version: "2021", pypi: [impi-devel==2021.*]}
  spack: [intel-oneapi-mpi]
  conda_abi: [mpi * mpich]
  build_env:
    - &intel_root {name: I_MPI_ROOT, value: "{prefix}", why: Intel MPI finds its own files through it}
    - {name: I_MPI_CXX, value: "{cxx}", why: the wrapper would call its default compiler}
  run_env:
    - *intel_root
    - name: LD_LIBRARY_PATH
      folders: [lib, libfabric/lib, intel64/libfabric/lib, opt/mpi/libfabric/lib]
      why: Intel MPI would load another libfabric than its own
      without: mpi-library-mix
    - name: FI_PROVIDER_PATH
      folders: [lib, libfabric/lib/prov, intel64/libfabric/lib/prov, opt/mpi/libfabric/lib/prov]
      why: where its libfabric finds the network providers
    - {name: I_MPI_PIN_DOMAIN, value: auto, why: "each rank gets its share of the node's cores, not one core"}
  yield_when_idle: {I_MPI_THREAD_YIELD: "2"}
  launch:
    alone: [mpiexec, -launcher, fork]
    pmi: pmi2
    other_pmis: [pmix]
    pmi2_library: I_MPI_PMI_LIBRARY
    across_nodes: [mpirun, -ppn, "{ranks_per_node}"]
    label: [-prepend-rank]

mvapich:
  title: MVAPICH
  version: 'MVAPICH Version *:\s*([\w.]+)'
  modules: 'mvapich(-plus)?(/|$)'
  package: {version: "4", conda: [mvapich=4]}
  spack: [mvapich, mvapich-plus]
  conda_abi: [mpi * mvapich]
  cuda_aware: &configured_with_cuda {pattern: '--(with|enable)-cuda(?!=no)'}
  build_env: &mpich_build_env
    - {name: MPICH_CXX, value: "{cxx}", why: the wrapper would call the compiler that built the MPI}
  run_env:  # MVAPICH 4 has neither variable
    - {name: MVP_ENABLE_AFFINITY, value: "0", release: "3", why: "with affinity on, a rank gets one core"}
    - name: MVP_SUPPORT_FORK_SAFETY
      value: "1"
      release: "3"
      why: &forking data loaders fork, which can corrupt the memory that InfiniBand has registered
  yield_when_idle: &heavy_yield {MPIR_CVAR_ENABLE_HEAVY_YIELD: "1"}
  launch: &hydra
    alone: [mpiexec, -launcher, fork, -bind-to, none]
    pmi: pmi2
    across_nodes: [mpiexec, -ppn, "{ranks_per_node}", -bind-to, none]
    local_rank: MPI_LOCALRANKID
    label: [-prepend-rank]

mvapich2-gdr:
  title: MVAPICH2-GDR
  version: 'MVAPICH2(?:-GDR)? Version *:\s*([\w.]+)'
  # Not every installation has mpiname. Plain MVAPICH2 doesn't know this variable.
  confirm: {command: [mpiname], pattern: MVAPICH2-GDR, or_in_library: MV2_GPUDIRECT_GDRCOPY_LIB}
  modules: 'mvapich2?[-_/]gdr'
  spack: [mvapich2-gdr]
  conda_abi: [mpi * mpich]
  cuda_aware: true
  build_env: *mpich_build_env
  run_env:
    - &mv2_affinity
      name: MV2_ENABLE_AFFINITY
      value: "0"
      why: with affinity on, a rank gets one core and no MPI_THREAD_MULTIPLE
      without: mpi-threads
    - &mv2_cuda
      name: MV2_USE_CUDA
      value: "1"
      when: gpu-mpi
      why: device pointers would be read as host memory
      without: cuda-aware-mpi
    - &mv2_fork {name: MV2_SUPPORT_FORK_SAFETY, value: "1", why: *forking}
    - name: MV2_SUPPORT_DL
      value: "1"
      why: its mode for deep-learning frameworks, which takes no LD_PRELOAD although the library asks for one
      without: cuda-aware-mpi
  launch: *hydra

mvapich2:
  title: MVAPICH2
  version: 'MVAPICH2 Version *:\s*([\w.]+)'
  modules: 'mvapich2'
  spack: [mvapich2]
  conda_abi: [mpi * mpich]
  cuda_aware: *configured_with_cuda
  build_env: *mpich_build_env
  run_env: [*mv2_affinity, *mv2_cuda, *mv2_fork]
  launch: *hydra

cray-mpich:
  title: Cray MPICH
  version: 'MPI VERSION *: CRAY MPICH version ([\w.]+)'
  modules: 'cray-mpich(/|$)'
  root_variable: CRAY_MPICH_DIR
  compiler: CC
  spack: [cray-mpich]
  conda_abi: [mpi * mpich]
  cuda_aware: true
  build_env:
    - {name: CRAYPE_LINK_TYPE, value: dynamic, why: an extension is a shared library}
    - name: CRAY_ACCEL_TARGET
      value: "nvidia{cuda_arch}"
      when: gpu-mpi
      why: makes the compiler driver link the GPU transport library (GTL)
  run_env:
    - {name: MPICH_MAX_THREAD_SAFETY, value: multiple, why: older releases grant no MPI_THREAD_MULTIPLE without it}
    - name: MPICH_GPU_SUPPORT_ENABLED
      value: "1"
      when: gpu-mpi
      why: device pointers would be read as host memory
      without: cuda-aware-mpi
  launch:
    alone: [srun]  # it has no launcher of its own
    pmi: cray_shasta
    other_pmis: [pmi2]
    across_nodes: [mpiexec, --ppn, "{ranks_per_node}", --cpu-bind, none]
    local_rank: PALS_LOCAL_RANKID
    label: [--label]

mpich:
  title: MPICH
  version: 'MPICH Version *:\s*([\w.]+)'
  modules: 'mpich'
  package: {version: "5", conda: [mpich=5]}
  spack: [mpich]
  conda_abi: [mpi * mpich]
  cuda_aware: *configured_with_cuda
  build_env: *mpich_build_env
  run_env:
    - {name: MPIR_CVAR_ENABLE_GPU, value: "1", when: gpu-mpi, why: device pointers would be read as host memory}
  yield_when_idle: *heavy_yield
  launch: *hydra
