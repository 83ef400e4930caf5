# Horovod with the site's Open MPI, and NCCL for GPU tensors. Change the versions, prefixes, target and cuda_arch to your site's, here and in
# ../frameworks.yaml; or let `hvdkit spack` write all of it from your site file.
spack:
  specs:
    - py-horovod frameworks=tensorflow +cuda cuda_arch=80 gpu_operations=nccl target=x86_64_v3 ^openmpi
  include:
    - ../common.yaml
    - ../frameworks.yaml  # without this line, Spack builds Python and the frameworks from source
  repos:
    hvdkit: $env/../../spack_repo/hvdkit
  view: false
  packages:
    openmpi:
      buildable: false
      externals:
        - {spec: openmpi@5.0.5, prefix: /sw/openmpi/5.0.5}
    cuda:
      buildable: false
      externals:
        - {spec: cuda@12.9.1, prefix: /usr/local/cuda-12.9}
