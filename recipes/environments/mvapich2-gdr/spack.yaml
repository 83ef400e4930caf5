# Horovod that hands GPU tensors straight to MVAPICH2-GDR. Change the versions, prefixes, target and cuda_arch to your site's, here and in
# ../frameworks.yaml; or let `hvdkit spack` write all of it from your site file.
spack:
  specs:
    - py-horovod frameworks=tensorflow +cuda cuda_arch=80 gpu_operations=mpi target=x86_64_v3 ^mvapich2-gdr
  include:
    - ../common.yaml
    - ../frameworks.yaml  # without this line, Spack builds Python and the frameworks from source
  repos:
    hvdkit: $env/../../spack_repo/hvdkit
  view: false
  packages:
    mvapich2-gdr:
      buildable: false
      externals:
        - {spec: mvapich2-gdr@2.3.7, prefix: /opt/mvapich2/gdr/2.3.7}
    cuda:
      buildable: false
      externals:
        - {spec: cuda@12.9.1, prefix: /usr/local/cuda-12.9}
