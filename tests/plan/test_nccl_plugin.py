"""The site's NCCL plug-in and its fabric's settings: in the plan, the audit, `detect` and jobs. All are stand-ins."""

import os

import pytest

from checks.judge.fabrics import promised_fabric
from hvdkit.errors import InputError
from hvdkit.install.audit import plugin_problems
from hvdkit.jobs.planning import plan_jobs
from hvdkit.probe.nccl_plugin import examine_plugin
from hvdkit.settings import applied
from hvdkit.site.fabrics import fabric_named
from hvdkit.site.model import Site
from hvdkit.site.schedulers.find import scheduler_named
from support.commands import hvdkit_json, run
from support.machine import module_env, stand_in_library, stand_in_mpi, write_module, write_program
from support.patients import stand_in_nccl, stand_in_nccl_plugin
from support.published import resolved


def gpu_site(network="Slingshot 11", plugin=None, **partition):
    gpus = {"gpus_per_node": 4, "cuda_arch": 90, "network": network} | partition
    cuda = {"nccl_plugin": plugin} if plugin else {}
    return Site(scheduler={"kind": "slurm"}, cuda=cuda, partition={"cpu": {"network": "ethernet"}, "gpu": gpus})


def plan_for(site):
    return resolved(site, stack="pytorch-cuda12").plan


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return stand_in_nccl_plugin(tmp_path_factory.mktemp("plugin") / "lib/libnccl-net.so")


@pytest.fixture(scope="module")
def nccl(tmp_path_factory):
    return stand_in_nccl(tmp_path_factory.mktemp("nccl"), "2.21.5")


@pytest.mark.parametrize("named", [".", "lib", "lib/libnccl-net.so"])
def test_the_module_has_the_plugin_and_slingshots_settings_each_with_a_reason(plugin, named):
    plan = plan_for(gpu_site(plugin=plugin.parents[1] / named))
    env = applied(plan.run_env, {"FI_CXI_DEFAULT_CQ_SIZE": "mine"})
    assert (env["LD_LIBRARY_PATH"], plan.warnings) == (str(plugin.parent), [])
    assert (env["FI_MR_CACHE_MONITOR"], env["FI_CXI_DEFAULT_CQ_SIZE"]) == ("userfaultfd", "mine")
    assert not {"NCCL_NET", "FI_CXI_RDZV_PROTO"} & env.keys()
    assert all(setting.why for setting in plan.run_env)


@pytest.mark.parametrize(("network", "warns"), [("slingshot", True), ("AWS EFA", True), ("HDR InfiniBand", False)])
def test_the_plan_warns_where_nccl_would_use_sockets(network, warns):
    assert ["cuda.nccl_plugin" in warning for warning in plan_for(gpu_site(network)).warnings] == [True] * warns


@pytest.mark.parametrize(
    "network", ["Slingshot", "Slingshot 10", "slingshot_11", "Slingshot 100G", "cxi", "EFAv2", "TCP over EFA", "RoCE"]
)
def test_the_plan_and_the_checks_take_a_name_for_the_same_fabric(network):
    held_to = promised_fabric(network).nccl_networks
    expected = "Slingshot" if "cxi" in held_to else "EFA" if "efa" in held_to else None
    assert (fabric_named(network) and fabric_named(network).title) == expected


def test_a_plugin_with_a_suffix_is_named_to_nccl(tmp_path, nccl):
    library = stand_in_nccl_plugin(tmp_path / "lib64/libnccl-net-ofi.so")
    env = applied(plan_for(gpu_site("efa", tmp_path)).run_env)
    assert (env["NCCL_NET_PLUGIN"], env["FI_EFA_USE_HUGE_PAGE"]) == ("ofi", "0")
    found = examine_plugin(nccl, env)
    assert (found.library, found.problem) == (library, None)


def test_a_plugin_that_is_named_by_its_path_needs_no_library_path(plugin, nccl):
    found = examine_plugin(nccl, {"NCCL_NET_PLUGIN": str(plugin), "PATH": "/nowhere"})
    assert (found.library, found.problem) == (plugin, None)


def test_a_folder_without_one_is_refused(tmp_path):
    with pytest.raises(InputError, match="libnccl-net"):
        plan_for(gpu_site(plugin=tmp_path))


def test_a_loaded_module_that_only_has_the_plugin_is_kept_with_what_it_needs(tmp_path):
    fabric = stand_in_library(tmp_path / "fabric/libfabric.so.1", "", "-Wl,-soname,libfabric.so.1")
    library = stand_in_nccl_plugin(tmp_path / "ofi/libnccl-net.so", "-Wl,--no-as-needed", fabric)
    stand_in_mpi(tmp_path / "mpi", "MPICH Version: 4.2.0")
    modules = tmp_path / "modules"
    write_module(modules, "mpich/4", f"prepend-path PATH {tmp_path}/mpi/bin")
    for name, folder in {"libfabric/1": fabric.parent, "aws-ofi-nccl/1": library.parent, "hdf5/1": tmp_path}.items():
        write_module(modules, name, f"prepend-path LD_LIBRARY_PATH {folder}")
    loaded = {"LOADEDMODULES": "mpich/4:libfabric/1:aws-ofi-nccl/1:hdf5/1", "PATH": f"{tmp_path}/mpi/bin:/usr/bin"}
    plan = hvdkit_json("plan", "pytorch-cuda12", "--cuda-arch=90", env=module_env("lmod", modules) | loaded)
    assert plan["modules"] == ["mpich/4", "libfabric/1", "aws-ofi-nccl/1"]
    assert hvdkit_json("detect", env=module_env("lmod", modules))["cuda"]["modules"] == ["aws-ofi-nccl/1"]


def test_detect_names_one_on_the_library_path(plugin):
    assert hvdkit_json("detect", env={"LD_LIBRARY_PATH": plugin.parent})["cuda"]["nccl_plugin"] == str(plugin)


@pytest.mark.parametrize(
    ("fault", "said"),
    [(None, None), ("version", "v12"), ("library", "libfabric.so.9"), ("hidden", "not "), ("off", "no plug-in")],
)
@pytest.mark.parametrize("driver", ["libcuda.so.1", "libcxi.so.1"])  # which a login node may lack
def test_the_audit_objects_where_nccl_wouldnt_load_it(tmp_path, nccl, plugin, fault, said, driver):
    needed = said if fault == "library" else driver
    absent = stand_in_library(tmp_path / "gone" / needed, "", f"-Wl,-soname,{needed}")
    own = tmp_path / "lib/libnccl-net.so"
    stand_in_nccl_plugin(own, "-Wl,--no-as-needed", absent, interface=12 if fault == "version" else 6)
    plan = plan_for(gpu_site(plugin=own))
    plan = plan.model_copy(update={"nccl": plan.nccl.model_copy(update={"library": nccl})})
    changed = {"hidden": {"LD_LIBRARY_PATH": str(plugin.parent)}, "off": {"NCCL_NET_PLUGIN": "none"}}.get(fault, {})
    problems = list(plugin_problems(plan, applied(plan.run_env, {"PATH": "/usr/bin"}) | changed))
    assert [said in problem for problem in problems] == [True] * bool(fault)


@pytest.fixture
def job_on(publish, plugin, tmp_path, monkeypatch):
    def job_on(parameters, **partition):
        config = f"SwitchType = switch/hpe_slingshot\nSwitchParameters = {parameters}"
        write_program(tmp_path / "bin/scontrol", f'[ "$2" != config ] || echo "{config}"')
        monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
        site = gpu_site(plugin=plugin, **partition)
        plan = plan_for(site)
        manifest = publish(gpu="nccl", nccl_plugin=plan.nccl_plugin, run_env=plan.run_env)
        return plan_jobs(site, manifest, "gpu", available=scheduler_named("slurm").availability())[0]

    return job_on


@pytest.mark.parametrize(
    ("parameters", "network", "on_one_node"),
    [
        ("vnis=1-9,single_node_vni=user", "depth=4,single_node_vni,disable_rdzv_get", ""),
        ("single_node_vni=all", "depth=4,disable_rdzv_get", ""),
        ("single_node_vni", "depth=4,disable_rdzv_get", ""),
        ("(null)", "depth=4,disable_rdzv_get", "Socket"),
    ],
)
def test_a_step_on_one_node_gets_a_virtual_network_or_does_without(job_on, tmp_path, parameters, network, on_one_node):
    launcher = write_program(tmp_path / "launch", 'shift 2; exec "$@"')
    job = job_on(parameters, scheduler_options="--network=depth=4", launcher=str(launcher))
    assert [line for line in job.directives if "network" in line] == [f"--network={network}"]
    assert job.defaults["FI_CXI_RDZV_PROTO"] == "alt_read"
    seen = [run(*job.launch_command(nodes), "sh", "-c", "echo $NCCL_NET").stdout.strip() for nodes in (1, 2)]
    assert seen == [on_one_node, ""]
