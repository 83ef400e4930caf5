import pytest

from support.commands import run
from support.machine import in_module_shell


@pytest.fixture
def at(prefix):
    return ["--prefix", prefix.path]


@pytest.fixture
def load(prefix):
    def load(build, tool="activation", shell="bash", name=None, **env):
        """Returns what the user was told."""
        env = {"SLURM_JOB_ID": None, "PBS_JOBID": None, **env}
        if tool == "activation":
            file, strict = ("activate.sh", "-feu") if shell == "bash" else ("activate.csh", "-fe")
            done = run(shell, strict, "-c", f"source {build.folder / file}\nprintenv HVDKIT_BUILD", env=env)
        else:
            script = f"module load {name or build.build}\nprintenv HVDKIT_BUILD"
            done = in_module_shell(tool, shell, script, prefix.modulepath, env=env)
        assert done.stdout == f"{build.folder}\n", done.stderr
        return done.stderr

    return load
