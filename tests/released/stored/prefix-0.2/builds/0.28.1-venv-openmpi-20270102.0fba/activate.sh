# horovod/0.28.1-venv-openmpi-20270102.0fba without a module system: `. activate.sh` in sh, bash or zsh.

# the build that is loaded
export HVDKIT_BUILD=/sw/horovod/builds/0.28.1-venv-openmpi-20270102.0fba

# Python with Horovod
export PATH=/sw/venv/bin"${PATH:+:$PATH}"

# from the site file
export NCCL_DEBUG=INFO

# hvdkit, for those who have none of their own
export PATH="$PATH":/sw/horovod/tool/bin

# For `hvdkit list` and `hvdkit remove`, where the site allows it. HVDKIT_USAGE=off records nothing.
[ "${HVDKIT_USAGE-}" = off ] || [ ! -w /sw/horovod/usage ] || command mkdir /sw/horovod/usage/0.28.1-venv-openmpi-20270102.0fba",$(date +%F),${USER-},${SLURM_JOB_ID-${PBS_JOBID-}}" 2>/dev/null || true
