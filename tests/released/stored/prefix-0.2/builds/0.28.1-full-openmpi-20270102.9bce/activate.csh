# horovod/0.28.1-full-openmpi-20270102.9bce without a module system: `source activate.csh` in csh or tcsh.

# set by the stack's conda packages
setenv MKL_INTERFACE_LAYER LP64,GNU
setenv XML_CATALOG_FILES 'file:///sw/horovod/builds/0.28.1-full-openmpi-20270102.9bce/env/etc/xml/catalog file:///etc/xml/catalog'

# the build that is loaded
setenv HVDKIT_BUILD /sw/horovod/builds/0.28.1-full-openmpi-20270102.9bce

# Python with Horovod
if ($?PATH) then
    setenv PATH /sw/horovod/builds/0.28.1-full-openmpi-20270102.9bce/env/bin:${PATH:q}
else
    setenv PATH /sw/horovod/builds/0.28.1-full-openmpi-20270102.9bce/env/bin
endif

# a framework in ~/.local would hide the one that was built for
setenv PYTHONNOUSERSITE 1

# from the site file
setenv NCCL_DEBUG WARN

# hvdkit, for those who have none of their own
setenv PATH ${PATH:q}:/sw/horovod/tool/bin

# For `hvdkit list` and `hvdkit remove`, where the site allows it. HVDKIT_USAGE=off records nothing.
/bin/sh -c '[ "${HVDKIT_USAGE-}" = off ] || [ '\!' -w /sw/horovod/usage ] || command mkdir /sw/horovod/usage/0.28.1-full-openmpi-20270102.9bce",$(date +%F),${USER-},${SLURM_JOB_ID-${PBS_JOBID-}}" 2>/dev/null || true'
