"""Horovod compiled by the real `eb`: on a toolchain, on external modules, and through `install --via easybuild`."""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from hvdkit.plan.recipe import recipe
from support.commands import AS_ROOT, Installed, hvdkit, hvdkit_json, run
from support.easybuild_site import write_site
from support.machine import in_module_shell

STACK = "dependencies: [python=3.13, pytorch-cpu=2.14, pip: [cloudpickle, psutil, pyyaml, packaging, cffi]]\n"
VERSIONS = "import platform, importlib.metadata as m; print(platform.python_version(), m.version('torch'))"


@pytest.fixture(scope="module")
def written(workspace):
    """The result of `hvdkit easybuild`. Its Python environment has no Horovod, so only EasyBuild's can pass."""
    with tempfile.TemporaryDirectory(dir=workspace) as name:
        Path(name, "torch.yml").write_text(STACK)
        folder = Path(name, "written")
        result = hvdkit_json("easybuild", Path(name, "torch.yml"), "--mpi", "/usr", "-o", folder)
        yield SimpleNamespace(**result, folder=folder, python=folder / "env" / "bin" / "python")


def assert_passes_on_two_nodes(cluster, module, scratch, env):
    words = ["--nodes", "2", "--only", "correctness", "--site", cluster.site, "--prefix", scratch / "prefix"]
    verified = cluster.hvdkit_json("verify", module, *words, env=env, timeout=1200)
    assert verified["passed"]
    assert verified["module"] == module
    assert any("node1, node2" in check["reason"] for check in verified["checks"]), json.dumps(verified)


def assert_doctor_finds_no_fault(module, easybuild, *modulepath):
    script = f"module load {module} && {sys.executable} -m hvdkit doctor --launcher 'mpirun --oversubscribe'"
    done = in_module_shell("lmod", "bash", script, easybuild.modules, *modulepath, env=AS_ROOT)
    assert "No fault found" in done.stdout
    assert str(easybuild.prefix / "software" / module) in done.stdout


def test_a_module_that_eb_built_on_a_toolchain_passes_verify_on_two_nodes(easybuild, written, cluster, scratch):
    python_version, pytorch_version = run(written.python, "-c", VERSIONS).stdout.split()
    versions = {"python_version": python_version, "pytorch_version": pytorch_version}
    framework = write_site(
        scratch, easybuild.modules, python=written.python, tools=written.folder / "tools", **versions
    )
    easybuild.env["EASYBUILD_ROBOT_PATHS"] = f"{scratch}:"
    result = hvdkit_json("easybuild", "--on", framework, "-o", scratch / "horovod", env=easybuild.env)
    shutil.copy(written.folder / recipe().archive, scratch / "horovod")  # or EasyBuild would download it
    easybuild.env |= {"CCL_ROOT": "/stray", "HOROVOD_WITHOUT_MPI": "1"}
    built = easybuild.eb(result["easyconfig"], "--trace")
    assert "running command 'mpirun --bind-to none --oversubscribe --allow-run-as-root -n 2 python" in built.stdout

    module = f"Horovod/{recipe().version}-gompi-2022b-PyTorch-{pytorch_version}"
    assert result["module"] == module
    assert_doctor_finds_no_fault(module, easybuild)
    assert_passes_on_two_nodes(cluster, module, scratch, easybuild.env)
    hvdkit("report", module, "--prefix", scratch / "prefix", "-o", scratch / "report.html")
    assert module in (scratch / "report.html").read_text()


def test_the_sanity_check_on_external_modules_fails_when_the_ranks_run_alone(easybuild, written, scratch):
    easybuild.env["MODULEPATH"] += f":{written.modulepath}"
    easybuild.eb(written.easyconfig)
    assert_doctor_finds_no_fault(written.module, easybuild, written.modulepath)
    words = ["--local", "--only", "correctness", "--prefix", scratch / "prefix"]
    assert hvdkit_json("verify", written.module, *words, env=easybuild.env)["passed"]

    alone = scratch / Path(written.easyconfig).name
    text = Path(written.easyconfig).read_text()
    alone.write_text(text.replace(" -n 2 ", " -n 1 "))
    done = easybuild.eb(alone, "--sanity-check-only", f"--sourcepath={written.folder}", check=False)
    assert done.returncode != 0
    assert "connected ranks: expected 2, found 1" in done.stdout + done.stderr


def test_install_via_easybuild_audits_and_publishes(easybuild, written, cluster, scratch):
    words = ["--via", "easybuild", "--python", written.python, "--mpi", "/usr", "--prefix", scratch / "prefix"]
    build = Installed(hvdkit_json("install", *words, env=easybuild.env))
    manifest = build.manifest
    assert manifest["audit"]["ranks"] == "passed"
    assert Path(manifest["audit"]["extensions"]["pytorch"]).is_relative_to(manifest["easybuild"]["prefix"])
    assert Path(manifest["easybuild"]["prefix"]).is_relative_to(build.folder)
    assert not list(written.python.parents[1].glob("lib/*/site-packages/horovod*"))
    assert not list(easybuild.prefix.glob("software/Horovod"))
    assert not hvdkit_json("install", *words, env=easybuild.env)["built"]
    assert_passes_on_two_nodes(cluster, build.module, scratch, easybuild.env)
    hvdkit("remove", build.module, "--yes", "--force", *words[-2:])
    assert not build.folder.exists()
