-- Written by hvdkit; `hvdkit default` changes it.
module_version("horovod/0.28.1-full-openmpi", "default")

-- A dated build loads by its name, but `module avail` doesn't list it.
hide_version("horovod/0.28.1-full-openmpi-20270102.9bce")
hide_version("horovod/0.28.1-full-openmpi-20270102.d474")
hide_version("horovod/0.28.1-venv-openmpi-20270102.0fba")
