"""Horovod compiled by a real Spack: against Open MPI, against Intel MPI, and with NCCL."""

import json
import tempfile
from pathlib import Path

import pytest

from support.cluster import SITE
from support.commands import AS_ROOT, Installed, hvdkit, hvdkit_json
from support.machine import SUM, in_module_shell, module_env
from support.sbom import assert_agrees_with_pip


@pytest.fixture(scope="module")
def written(spack, workspace):
    """The result of `hvdkit spack`. Its Python environment has no Horovod, so only Spack's can pass."""
    with tempfile.TemporaryDirectory(dir=workspace) as folder:
        yield hvdkit_json("spack", "tensorflow", "--mpi", "/usr", "-o", Path(folder, "openmpi"))


def test_spack_alone_installs_tests_and_writes_a_module_that_works(spack, written, tmp_path):
    spack("-e", written["environment"], "install", env={"CCL_ROOT": "/stray", "HOROVOD_WITHOUT_MPI": "1"})
    tested = spack("-c", f"config:test_stage:{tmp_path}", "-e", written["environment"], "test", "run", "py-horovod")
    (log,) = tmp_path.glob("*/py-horovod-*-test-out.txt")
    assert "PyHorovod::test_two_ranks .. PASSED" in log.read_text(), tested.stdout
    (tmp_path / "sum.py").write_text(SUM)
    script = f"module load {written['module']} && horovodrun --version && mpirun --oversubscribe -n 2 python sum.py"
    done = in_module_shell("lmod", "bash", script, written["modulepath"], env=AS_ROOT, cwd=tmp_path)
    assert done.stdout.count("size=2 sum=3") == 2


def test_intel_mpi_via_spack_passes_verify_on_two_nodes(spack_env, written, oneapi, cluster, scratch):
    python = Path(written["environment"], "env")
    site = scratch / "site.toml"
    site.write_text((oneapi / "site.toml").read_text() + SITE)
    env = {**spack_env, **module_env("lmod", oneapi / "modules")}
    words = ["--via", "spack", "--python", python, "--site", site, "--prefix", scratch / "prefix"]
    build = Installed(hvdkit_json("install", *words, env=env))
    package = Path(build.manifest["spack"]["prefix"])
    extension = Path(build.manifest["audit"]["extensions"]["tensorflow"])
    assert build.manifest["plan"]["mpi"]["family"] == "intelmpi"
    assert extension.is_relative_to(package)
    assert_agrees_with_pip(build)
    assert not list(python.glob("lib/*/site-packages/horovod*"))
    assert not hvdkit_json("install", *words, env=env)["built"]

    verify = ["--nodes", "2", "--only", "correctness", "--results", scratch / "results", *words[-4:]]
    verified = cluster.hvdkit_json("verify", *verify, env=env)
    assert verified["passed"]
    assert any("node1, node2" in check["reason"] for check in verified["checks"]), json.dumps(verified)

    spec = build.manifest["spack"]["hash"][:7]
    removed = hvdkit("remove", build.module, "--yes", "--force", *words[-2:])
    assert f"spack uninstall /{spec}" in removed.stderr
    assert not build.folder.exists()
    assert extension.exists()


def test_the_nccl_variant_compiles_and_loads_the_wheels_nccl(spack_env, scratch):
    stack = scratch / "gpu.yml"
    stack.write_text("dependencies: [python=3.13, pip: [tensorflow==2.22.*, nvidia-nccl-cu12]]\n")
    words = ["--via", "spack", "--mpi", "/usr", "--cuda-arch", "80", "--prefix", scratch / "prefix"]
    manifest = Installed(hvdkit_json("install", stack, *words, env=spack_env)).manifest
    assert manifest["audit"]["cuda_arch"] == [80]
    assert manifest["audit"]["ranks"] == "passed"
    assert any(path.endswith("nvidia/nccl/lib/libnccl.so.2") for path in manifest["audit"]["libraries"])
    assert Path(manifest["audit"]["extensions"]["tensorflow"]).is_relative_to(manifest["spack"]["prefix"])


def test_the_module_of_each_environment_loads(spack, horovod, scratch):
    """Spack writes module files only for the packages that it installs. `--fake` spares the compiles."""
    for name in ("first", "second"):
        written = hvdkit_json("spack", "--python", horovod.python, "--mpi", "/usr", "-o", scratch / name)
        spack("-e", written["environment"], "install", "--only=dependencies")
        installed = spack("-e", written["environment"], "install", "--fake")
        script = f"module load {written['module']} && echo $LOADEDMODULES"
        assert written["module"] in in_module_shell("lmod", "bash", script, written["modulepath"]).stdout
    assert "deprecated" not in installed.stdout + installed.stderr
