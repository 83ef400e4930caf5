# Horovod with the site's Intel MPI, and NCCL for GPU tensors. Change the versions, prefixes, target and cuda_arch to your site's, here and in
# ../frameworks.yaml; or let `hvdkit spack` write all of it from your site file.
spack:
  specs:
    - py-horovod frameworks=tensorflow +cuda cuda_arch=80 gpu_operations=nccl target=x86_64_v3 ^intel-oneapi-mpi
  include:
    - ../common.yaml
    - ../frameworks.yaml  # without this line, Spack builds Python and the frameworks from source
  repos:
    hvdkit: $env/../../spack_repo/hvdkit
  view: false
  packages:
    intel-oneapi-mpi:
      buildable: false
      externals:
        # The prefix is the folder that holds mpi/2021.14. The recipe sets what vars.sh would, so ~envmods.
        - {spec: intel-oneapi-mpi@2021.14.0 ~envmods, prefix: /opt/intel/oneapi}
    cuda:
      buildable: false
      externals:
        - {spec: cuda@12.9.1, prefix: /usr/local/cuda-12.9}
