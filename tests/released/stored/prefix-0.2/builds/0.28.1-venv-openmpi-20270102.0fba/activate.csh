# horovod/0.28.1-venv-openmpi-20270102.0fba without a module system: `source activate.csh` in csh or tcsh.

# the build that is loaded
setenv HVDKIT_BUILD /sw/horovod/builds/0.28.1-venv-openmpi-20270102.0fba

# Python with Horovod
if ($?PATH) then
    setenv PATH /sw/venv/bin:${PATH:q}
else
    setenv PATH /sw/venv/bin
endif

# from the site file
setenv NCCL_DEBUG INFO

# hvdkit, for those who have none of their own
setenv PATH ${PATH:q}:/sw/horovod/tool/bin

# For `hvdkit list` and `hvdkit remove`, where the site allows it. HVDKIT_USAGE=off records nothing.
/bin/sh -c '[ "${HVDKIT_USAGE-}" = off ] || [ '\!' -w /sw/horovod/usage ] || command mkdir /sw/horovod/usage/0.28.1-venv-openmpi-20270102.0fba",$(date +%F),${USER-},${SLURM_JOB_ID-${PBS_JOBID-}}" 2>/dev/null || true'
