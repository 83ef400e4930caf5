# Lets `spack repo add` take this repository's git URL.
repo_index:
  paths:
    - recipes/spack_repo/hvdkit
