"""The builds that tests share. Each is made once, by the real `hvdkit install`.

HVDKIT_TEST_DIR keeps them between runs. With HVDKIT_TEST_STALE=1 too, they are used even if out of date.
"""

import functools
import json
import os
import re
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from uv import find_uv_bin

from support.cluster import running_cluster
from support.commands import ROOT, Installed, hvdkit_json, run
from support.machine import module_env, write_module, write_program
from support.too_slow_for_ci import FIXTURES, is_too_slow_for_ci

pytest_plugins = ["support.conda_programs", "support.published", "support.verifying"]


def pytest_configure():
    # A run in the background ignores Ctrl-C, and would hand that down to the commands that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@functools.cache
def _starts_a_cluster(path):
    return "running_cluster(" in path.read_text()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"workspace", "horovod"} & set(item.fixturenames):
            item.add_marker("build")
            # Each of the two workers makes its builds once: one `horovod`, the other all the rest.
            own = item.path.parent.name == "install" and "shared_install" not in item.fixturenames
            own |= bool(FIXTURES & set(item.fixturenames))
            item.add_marker(pytest.mark.xdist_group("own" if own and "horovod" not in item.fixturenames else "shared"))
        has_a_cluster = {"cluster", "submit"} & set(item.fixturenames) or _starts_a_cluster(item.path)
        if has_a_cluster and not re.search("pbs|grid_engine", item.nodeid):
            item.add_marker("slurm")
        if is_too_slow_for_ci(item):
            item.add_marker("matrix")


@pytest.fixture(scope="session", autouse=True)
def _no_site_of_the_developers(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HVDKIT_SITE", "HVDKIT_PREFIX", "HVDKIT_BUILD", "LOADEDMODULES", "CXX", "VIRTUAL_ENV"):
            patch.delenv(name, raising=False)
        for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp("home")))
        patch.delenv("HVDKIT_RESULTS", raising=False)
        patch.setenv("HVDKIT_BENCHMARKS", "none")  # tests never reach out for tf_cnn_benchmarks
        yield


@pytest.fixture(scope="session")
def workspace():
    """A folder that other users can enter, unlike pytest's; it holds the builds and their cache."""
    kept = os.environ.get("HVDKIT_TEST_DIR")
    folder = Path(kept, os.environ.get("PYTEST_XDIST_WORKER", "")) if kept else Path(tempfile.mkdtemp(prefix="hvdkit-"))
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HVDKIT_CACHE_DIR", str(folder / "cache"))
        patch.setenv("UV_LINK_MODE", "hardlink")  # saves writing 2 GB for each install; the main job does copy
        patch.setenv("HVDKIT_BYTECODE", "off")  # saves half a minute for each install; the main job does write it
        yield folder
    if not kept:
        shutil.rmtree(folder)


@pytest.fixture
def scratch(workspace):
    """Like tmp_path, for whole installs: open to other users, and deleted at once."""
    with tempfile.TemporaryDirectory(dir=workspace) as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture(scope="session")
def shared_install(workspace):
    def install(name, *words, env=None):
        record = workspace / f"{name}.json"
        if not (os.environ.get("HVDKIT_TEST_STALE") and record.exists()):
            words = [*words, "--prefix", workspace / "prefix"]
            result = hvdkit_json("install", *words, env=env)
            if not result["live"]:
                hvdkit_json("default", result["build"], "--force", *words[-2:])
                result = hvdkit_json("install", *words, env=env)
            record.write_text(json.dumps(result))
        return Installed(json.loads(record.read_text()))

    return install


@pytest.fixture(scope="session")
def horovod(request):
    """TensorFlow, PyTorch and Gloo, with the system's Open MPI."""
    if activate := os.environ.get("HVDKIT_TEST_ACTIVATE"):
        return Installed({"activate": activate, "launcher": ["mpirun", "--oversubscribe", "--bind-to", "none"]})
    return request.getfixturevalue("shared_install")("full", ROOT / "tests" / "full.yml")


@pytest.fixture(scope="session")
def mvapich_install(shared_install):
    """TensorFlow with conda-forge's MVAPICH."""
    return shared_install("mvapich", "--mpi", "mvapich")


@pytest.fixture(scope="session")
def oneapi(workspace):
    """A site with Intel MPI behind a oneAPI module, and a compiler that works only with its module's licence."""
    root = workspace / "oneapi"
    if not (root / "mpi" / "bin" / "mpicxx").exists():
        run(find_uv_bin(), "pip", "install", "--python", sys.executable, "--prefix", root / "mpi", "impi-devel")
    compiler = write_program(root / "compiler" / "g++", '[ "$SITE_LICENCE" = granted ] && exec /usr/bin/g++ "$@"')
    write_module(root / "modules", "compiler/12", f"setenv CXX {compiler}", "setenv SITE_LICENCE granted")
    write_module(
        root / "modules",
        "oneapi/2021",
        f"prepend-path PATH {root}/mpi/bin",
        f"setenv I_MPI_ROOT {root}/mpi",
        f"setenv CCL_ROOT {root}/ccl",
    )
    (root / "site.toml").write_text('modules = ["compiler"]\n[mpi.intelmpi]\nmodules = ["oneapi"]\n')
    return root


@pytest.fixture(scope="session")
def intel_install(shared_install, oneapi):
    """TensorFlow with Intel MPI from the `oneapi` site's modules, built in a shell that has CCL_ROOT set."""
    env = {**module_env("lmod", oneapi / "modules"), "CCL_ROOT": oneapi / "ccl"}
    return shared_install("intel", "--site", oneapi / "site.toml", env=env)


@pytest.fixture(scope="session")
def cluster(workspace):
    """Real Slurm with accounting on two nodes, in namespaces of this test run's own."""
    with running_cluster(workspace, "--accounting") as started:
        yield started
