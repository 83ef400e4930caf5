"""What users of a module hierarchy load, as builds come and go. The builds have no Horovod inside."""

from types import SimpleNamespace

import pytest

from hvdkit.publish.prefix import Prefix
from support.commands import hvdkit
from support.hierarchy import Hierarchy
from support.machine import MODULE_TOOLS, in_module_shell, stand_in_mpi, write_module

SHOW = 'echo "${HVDKIT_BUILD##*/}"'


@pytest.fixture
def site(request, tmp_path, prefix, publish, monkeypatch):
    tree = Hierarchy(tmp_path / "tree", getattr(request, "param", "lmod"))
    texts = {"OpenMPI/4": "Open MPI v4.1.4, ", "MPICH/4": "MPICH Version: 4.2", "MVAPICH/4": "MVAPICH Version: 4.1"}
    folders = {name: tree.add_mpi(name, stand_in_mpi(tmp_path / name, text)) for name, text in texts.items()}
    prefix.path.mkdir()
    entries = (
        f'mpi.{name[:-2].lower()} = {{ modules = "GCC {name}", modulepath = "{folder}" }}\n'
        for name, folder in folders.items()
    )
    (prefix.path / "site.toml").write_text("".join(entries))
    for name, value in tree.env.items():
        monkeypatch.setenv(name, str(value or ""))

    def shell(script, *more_folders):
        script = f"ulimit -t 5; {script}"  # a wrong module file can send Lmod round for ever
        return in_module_shell(tree.tool, "bash", script, tree.core, *more_folders, check=False)

    return SimpleNamespace(
        build=lambda mpi, stack="tensorflow", **changes: publish({"mpi": mpi, "stack": stack}, **changes),
        shell=shell,
        loads=lambda script, *more: shell(f"{script}; {SHOW}", *more).stdout.strip(),
        folders=folders,
        hvdkit=lambda *words: hvdkit(*words, "--prefix", prefix.path),
    )


@pytest.mark.parametrize("site", MODULE_TOOLS, indirect=True)
def test_the_loaded_mpi_chooses_the_build_and_a_swap_follows_it(site):
    openmpi, mpich = site.build("openmpi"), site.build("mpich")
    assert site.loads("module load GCC MPICH horovod") == mpich.folder.name
    assert site.loads("module load GCC MPICH horovod; module swap MPICH OpenMPI") == openmpi.folder.name
    assert site.loads("module load GCC MPICH horovod; module swap MPICH MVAPICH") == ""


def test_spider_finds_it_and_the_prefixs_own_folder_never_swaps_the_mpi_back(site, prefix):
    openmpi, mpich = site.build("openmpi"), site.build("mpich")
    assert "GCC/12.2  MPICH/4" in site.shell("module spider horovod/0.28.1-tensorflow").stderr
    assert site.loads("module load GCC MPICH horovod", prefix.modulepath) == mpich.folder.name
    assert site.loads("module load horovod", prefix.modulepath) == openmpi.folder.name
    assert site.loads(f"module load GCC OpenMPI {mpich.module}", prefix.modulepath) == mpich.folder.name
    refused = site.shell("module load GCC MVAPICH; module load horovod; echo $LOADEDMODULES", prefix.modulepath)
    assert (refused.stdout.strip(), "no Horovod for MVAPICH" in refused.stderr) == ("GCC/12.2:MVAPICH/4", True)


def test_the_prefixs_default_doesnt_step_in_when_an_mpi_is_swapped_or_unloaded(site, prefix):
    openmpi, mpich = site.build("openmpi"), site.build("mpich")
    commands = ["load GCC MPICH horovod", "swap MPICH OpenMPI", "swap OpenMPI MVAPICH", "load MPICH", "unload MPICH"]
    script = "".join(f'module {command}; echo "$LMOD_FAMILY_MPI ${{HVDKIT_BUILD##*/}}"; ' for command in commands)
    with_mpich, with_openmpi = f"MPICH {mpich.folder.name}", f"OpenMPI {openmpi.folder.name}"
    states = [line.strip() for line in site.shell(script, prefix.modulepath).stdout.splitlines()]
    assert states == [with_mpich, with_openmpi, "MVAPICH", with_mpich, ""]


def test_a_build_from_before_the_hierarchy_still_loads_and_can_be_gone_back_to(site, prefix):
    old = site.build("mpich", modules_form_a_hierarchy=False)
    # As the first release left it: in Tcl only, and in no MPI's folder.
    for path in [*prefix.path.rglob("*.lua"), *prefix.path.glob("hierarchy/*"), *site.folders["MPICH/4"].glob("*/*")]:
        path.unlink()
    prefix.lifecycle.path.unlink()
    site.build("mpich", "pytorch")
    assert site.loads("module load horovod; echo $LMOD_FAMILY_MPI", prefix.modulepath).startswith("MPICH")
    prefix.switch(site.build("mpich"))
    prefix.switch(prefix.previous(old.module))
    assert site.loads("module load GCC MPICH horovod/0.28.1-tensorflow") == old.folder.name


def test_default_and_remove_keep_the_entries_right(site):
    first, pytorch, second = site.build("mpich"), site.build("mpich", "pytorch"), site.build("mpich")
    load = "module load GCC MPICH horovod"
    assert site.loads(load) == first.folder.name, "a new build waits"
    site.hvdkit("default", second.build, "--force")
    assert site.loads(load) == second.folder.name
    site.hvdkit("default", pytorch.module)
    assert site.loads(load) == pytorch.folder.name
    site.hvdkit("remove", pytorch.module, "--yes", "--force")
    assert site.loads(load) == second.folder.name
    site.hvdkit("remove", second.module, "--yes", "--force")
    assert not list((site.folders["MPICH/4"] / "horovod").iterdir())


def test_the_sites_own_horovod_modules_are_left_alone(site, caplog):
    folder = site.folders["MPICH/4"]
    write_module(folder, "horovod/0.28.1-tensorflow", "setenv HVDKIT_BUILD theirs")
    write_module(folder, "horovod/.modulerc", "module-version horovod/0.28.1-tensorflow default")
    tensorflow, pytorch = site.build("mpich"), site.build("mpich", "pytorch")
    assert "is not from this prefix" in caplog.text
    assert site.loads("module load GCC MPICH horovod/0.28.1-pytorch") == pytorch.folder.name
    for module in (tensorflow.module, pytorch.module):
        site.hvdkit("remove", module, "--yes", "--force")
    assert site.loads("module load GCC MPICH horovod") == "theirs"


@pytest.mark.parametrize("tool", MODULE_TOOLS)
def test_module_avail_lists_no_dated_build_but_one_can_be_loaded(publish, prefix, tool):
    live, waiting = publish(), publish()
    done = in_module_shell(tool, "bash", f"module -t avail; module load {waiting.build}; {SHOW}", prefix.modulepath)
    listed = [line.partition("(")[0] for line in done.stderr.splitlines() if line.startswith("horovod/0")]
    assert (listed, done.stdout.strip()) == ([live.module], waiting.folder.name)


class TestOddPrefix:
    @pytest.fixture
    def prefix(self, tmp_path):
        return Prefix(tmp_path / "my prefix é")

    @pytest.mark.parametrize("shell", ["bash", "tcsh"])
    def test_lmod_loads_from_it(self, publish, prefix, shell):
        live, _ = publish(), publish()
        done = in_module_shell("lmod", shell, "module load horovod\nprintenv HVDKIT_BUILD", prefix.modulepath)
        assert (done.stdout.strip(), prefix.default()) == (str(live.folder), live.module)
