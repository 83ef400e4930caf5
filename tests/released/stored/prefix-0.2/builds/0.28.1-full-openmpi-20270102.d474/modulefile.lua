-- horovod/0.28.1-full-openmpi-20270102.d474, written by hvdkit for Lmod.

help("Horovod 0.28.1 with TensorFlow 2.22.1, PyTorch 2.14.1, Open MPI 4.1.4, Gloo.\nThis is the build horovod/0.28.1-full-openmpi-20270102.d474.\n\nPackages:    hvdkit extend ~/envs/mine PACKAGE...\nJob script:  hvdkit job horovod/0.28.1-full-openmpi --nodes 2 -- python train.py\nCheck it:    hvdkit verify horovod/0.28.1-full-openmpi")
whatis("Horovod 0.28.1 with TensorFlow 2.22.1, PyTorch 2.14.1, Open MPI 4.1.4, Gloo")

conflict("horovod", "Horovod", "py-horovod")

-- The short name may have moved to another build since it was loaded: undo the build that really was.
local build = "/sw/horovod/builds/0.28.1-full-openmpi-20270102.d474"
local loaded_build = os.getenv("HVDKIT_BUILD")
if mode() == "unload" and loaded_build and isFile(loaded_build .. "/module.lua") then
    build = loaded_build
end
assert(loadfile(build .. "/module.lua"))()
