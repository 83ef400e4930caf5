# horovod/0.28.1-full-openmpi-20270102.9bce without a module system: `. activate.sh` in sh, bash or zsh.

# set by the stack's conda packages
export MKL_INTERFACE_LAYER=LP64,GNU
export XML_CATALOG_FILES='file:///sw/horovod/builds/0.28.1-full-openmpi-20270102.9bce/env/etc/xml/catalog file:///etc/xml/catalog'

# the build that is loaded
export HVDKIT_BUILD=/sw/horovod/builds/0.28.1-full-openmpi-20270102.9bce

# Python with Horovod
export PATH=/sw/horovod/builds/0.28.1-full-openmpi-20270102.9bce/env/bin"${PATH:+:$PATH}"

# a framework in ~/.local would hide the one that was built for
export PYTHONNOUSERSITE=1

# from the site file
export NCCL_DEBUG=WARN

# hvdkit, for those who have none of their own
export PATH="$PATH":/sw/horovod/tool/bin

# For `hvdkit list` and `hvdkit remove`, where the site allows it. HVDKIT_USAGE=off records nothing.
[ "${HVDKIT_USAGE-}" = off ] || [ ! -w /sw/horovod/usage ] || command mkdir /sw/horovod/usage/0.28.1-full-openmpi-20270102.9bce",$(date +%F),${USER-},${SLURM_JOB_ID-${PBS_JOBID-}}" 2>/dev/null || true
