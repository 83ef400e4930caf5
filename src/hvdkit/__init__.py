"""Build Horovod against a cluster's own MPI and NCCL, publish it as a module, and prove that it works."""
