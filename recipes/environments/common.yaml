# Shared by the environments here, and the start of those that `hvdkit spack` writes.
concretizer:
  reuse: false  # an MPI or a Horovod that Spack built earlier must not stand in for the one described here

modules:
  default:
    enable: [tcl]  # Lmod reads these too
    roots:
      tcl: $env/modules
    arch_folder: false
    tcl:
      hash_length: 0  # Environment Modules finds no module by the first part of its version
      all:
        autoload: run
      py-horovod:
        conflict: [horovod]
      projections:
        all: "{name}/{version}-{hash:7}"
        py-horovod: "horovod/{version}-{^mpi.name}"
