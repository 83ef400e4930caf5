# Written by `hvdkit tune --apply` from the JSON file beside it. Read by the module.tcl of each build.
set tuned_format 1
# The Slurm partition, ranks a node, cores a rank, and whether the job has GPUs.
set tuned_for [list "cpu" 2 "4" 0]
set tuned_settings [list HOROVOD_CYCLE_TIME "25"]
