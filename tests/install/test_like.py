"""`--like` and the `compile` check start from the Spec that the manifest stored."""

import json
import shlex
from pathlib import Path

import pytest

from hvdkit.cli.build_options import requests
from hvdkit.install import conda
from hvdkit.install.pins import Pins
from hvdkit.install.sources import Sources
from hvdkit.journal import Journal
from hvdkit.site.model import Mirrors
from hvdkit.spec.options import BuildOptions
from hvdkit.spec.stack_file import load_stack
from support.commands import hvdkit, hvdkit_json, refusal
from support.machine import module_env, stand_in_compiler, stand_in_mpi, write_module
from support.released import LIVE_BUILD, restore_prefix

PARTITIONS = 'partition.old.cpu = "sandybridge"\npartition.new.cpu = "zen4"\n'


@pytest.fixture
def write_site(prefix):
    prefix.path.mkdir()
    (prefix.path / "site.toml").touch()
    return (prefix.path / "site.toml").write_text


@pytest.fixture
def like(prefix):
    return lambda build, *more, **options: hvdkit_json(
        "plan", "--like", build.build, "--prefix", prefix.path, *more, **options
    )


def repeat(name, prefix, upgrade=False, **options):
    (request,) = requests(BuildOptions(**options), str(name), None, prefix, upgrade=upgrade)
    return request


def test_a_repeat_has_the_builds_options_and_those_beside_it_win(write_site, publish, like, tmp_path):
    write_site(PARTITIONS)
    compiler = stand_in_compiler(tmp_path / "g++", "13.1.0")
    options = {"stack": "tensorflow-cuda12", "cuda_arch": [80], "partition": "new", "gloo": True}
    build = publish({**options, "compiler": str(compiler)})
    same = like(build)
    assert (same["module"], same["compiler"]["path"]) == (build.module, str(compiler))
    assert same["build_env"] == {each.name: each.value for each in build.plan.build_env}

    other = like(build, "--partition", "old", "--cuda-arch", "90", "--no-gloo")["build_env"]
    assert (other["HOROVOD_BUILD_ARCH_FLAGS"], other["HOROVOD_BUILD_CUDA_CC_LIST"]) == ("-mavx", "90")
    assert (other["HOROVOD_WITHOUT_GLOO"], other["CXX"]) == ("1", str(compiler))
    assert like(build, "pytorch")["module"] == "horovod/0.28.1-pytorch-openmpi"


def test_a_repeat_needs_nothing_of_the_shell_that_made_the_build(write_site, publish, like, tmp_path, monkeypatch):
    mpi = stand_in_mpi(tmp_path / "mpich", "MPICH Version: 4.2.0")
    write_module(tmp_path / "modules", "mpich/4", f"prepend-path PATH {mpi}/bin")
    lmod = module_env("lmod", tmp_path / "modules")
    shell = lmod | {"PATH": f"{mpi}/bin:/usr/bin", "LOADEDMODULES": "mpich/4"}
    with monkeypatch.context() as patch:
        for name, value in (shell | {"CXX": stand_in_compiler(tmp_path / "g++", "13.1.0")}).items():
            patch.setenv(name, str(value or ""))
        build = publish({})
    plan = like(build, env=lmod)
    assert (plan["mpi"]["prefix"], plan["modules"], plan["compiler"]["version"]) == (str(mpi), ["mpich/4"], "13.1.0")
    assert like(build, "pytorch", env=lmod)["modules"] == ["mpich/4"]


def test_another_python_adds_the_shells_modules_to_those_of_the_mpi(write_site, publish, prefix, monkeypatch):
    build = publish({})
    with_module = build.model_copy(update={"spec": build.spec.changed(loaded_modules=["openmpi/4"])})
    (build.folder / "manifest.json").write_text(with_module.model_dump_json())
    monkeypatch.setenv("LMOD_CMD", module_env("lmod")["LMOD_CMD"])
    monkeypatch.setenv("LOADEDMODULES", "openmpi/5:python/3.12")
    spec = repeat(build.build, prefix.path, python=Path("/sw/python")).spec
    assert spec.loaded_modules == ["openmpi/4", "python/3.12"]


def test_plan_says_that_a_packaged_mpi_gives_way_to_the_sites(write_site, publish, prefix):
    write_site('mpi.openmpi.packaged = "openmpi"')
    build = publish({})
    write_site('mpi.openmpi.prefix = "/usr"')
    warnings = hvdkit("plan", "--like", build.build, "--prefix", prefix.path).stderr
    assert "The MPI was the packaged Open MPI, and is now Open MPI 4" in warnings


def test_a_repeat_follows_the_site_file_where_no_option_overrode_it(write_site, publish, like, tmp_path):
    old, new = (stand_in_compiler(tmp_path / version / "g++", version) for version in ("12.1.0", "13.1.0"))
    write_site(f'compiler = "{old}"\nenv.A = "old"')
    from_site, from_option = publish({}), publish({"compiler": str(old)})
    write_site(f'compiler = "{new}"\nenv.A = "new"')
    assert (like(from_site)["compiler"]["path"], like(from_site)["run_env"]["A"]) == (str(new), "new")
    assert like(from_option)["compiler"]["path"] == str(old)


def test_the_stacks_password_is_not_stored_but_still_used(write_site, publish, prefix, tmp_path, caplog):
    stack = tmp_path / "mine.yml"
    stack.write_text("dependencies: [{pip: [torch, '--index-url https://me:s3cret@mirror.example/simple']}]")
    build = publish({"stack": str(stack)})
    assert "s3cret" not in (build.folder / "manifest.json").read_text()
    assert "me:s3cret@" in repeat(build.build, prefix.path).spec.stack_content.pip_options[1]
    stack.unlink()
    assert repeat(build.build, prefix.path).spec.stack_content.pip_options[1] == "https://mirror.example/simple"
    assert "passwords in the stack's URLs aren't stored" in caplog.text


def test_a_changed_patch_series_is_named(write_site, publish, prefix):
    build = publish({})
    words = ["plan", "--like", build.folder, "--prefix", prefix.path]
    assert "patch series" not in hvdkit(*words).stderr
    (build.folder / "manifest.json").write_text(build.model_copy(update={"source_digest": "0"}).model_dump_json())
    assert "The patch series has changed since" in hvdkit(*words).stderr


@pytest.mark.parametrize(("content", "cause"), [(None, "there is no manifest"), ("{}", "is no manifest")])
def test_what_is_no_manifest_is_refused(tmp_path, content, cause):
    if content:
        (tmp_path / "x.json").write_text(content)
    assert cause in refusal("plan", "--like", tmp_path / "x.json")


def test_an_old_manifest_gives_its_packages_and_says_what_it_cant(tmp_path, caplog):
    old = restore_prefix(tmp_path / "old")
    stored = json.loads(next(old.glob("builds/*/manifest.json")).read_text())
    request = repeat(LIVE_BUILD, old)
    assert "can't be known: whether --partition was given" in caplog.text
    assert "The patch series has changed" in caplog.text
    assert [pin.replace("=", "-") for pin in request.pins.conda.values()] == stored["conda_packages"]
    assert request.pins.python["tensorflow"] == f"tensorflow=={stored['python_packages']['tensorflow']}"
    plan = hvdkit_json("plan", "--like", LIVE_BUILD, "--prefix", old)
    assert (plan["module"], plan["environment"]["gloo"]) == (stored["plan"]["module"], True)

    (tmp_path / "alone.json").write_text(json.dumps(stored | {"folder": "/gone", "site_file": "/gone"}))
    plan = hvdkit_json("plan", "--like", tmp_path / "alone.json")
    assert (plan["environment"]["frameworks"].keys(), plan["gpu"]) == ({"tensorflow", "pytorch"}, "none")
    assert "--upgrade needs the stack file" in refusal("install", "--like", LIVE_BUILD, "--upgrade", "--prefix", old)


def test_upgrade_frees_the_versions_and_another_mpi_frees_its_own(write_site, publish, prefix):
    build = publish({})
    packages = ["python-3.12.1-h1_0", "openmpi-5.0.1-h2_0", "hdf5-1.14-mpi_openmpi_0", "c-compiler-1.9-h3_0"]
    (build.folder / "manifest.json").write_text(build.model_copy(update={"conda_packages": packages}).model_dump_json())
    assert len(repeat(build.build, prefix.path).pins.conda) == 4
    assert repeat(build.build, prefix.path, mpi="mpich").pins.conda.keys() == {"python", "c-compiler"}
    # By the same name, an MPI that no site file locates is sought again, and may be another.
    assert repeat(build.build, prefix.path, mpi="openmpi").pins.conda.keys() == {"python", "c-compiler"}
    assert repeat(build.build, prefix.path, upgrade=True).pins == Pins()


def test_pins_hold_conda_packages_that_the_stack_doesnt_list(workspace, tmp_path):
    sources, journal = Sources(workspace / "cache", Mirrors()), Journal(tmp_path / "log")
    (tmp_path / "stack.yml").write_text("dependencies: [python=3.13]")
    stack = load_stack(tmp_path / "stack.yml")

    def tzdata(records):
        return next(f"tzdata={each.version}={each.build}" for each in records if each.name.normalized == "tzdata")

    newest = tzdata(conda.solve_stack(stack, [], [], Pins(), sources, journal))
    older = tzdata(conda.solve([f"tzdata<{newest.split('=')[1]}"], [], sources, journal))
    assert tzdata(conda.solve_stack(stack, [], [], Pins({"tzdata": older}), sources, journal)) == older


def test_the_compile_check_compiles_the_module_under_test(write_site, publish, prefix, tmp_path):
    write_site(PARTITIONS)
    options = {"compiler": str(stand_in_compiler(tmp_path / "g++", "13.1.0")), "partition": "new", "via": "spack"}
    publish(options)
    (script,) = hvdkit_json("verify", "--only=compile", "--dry-run", "--prefix", prefix.path)["scripts"]
    (line,) = (line for line in Path(script).read_text().splitlines() if "hvdkit install" in line)
    (manifest,) = (word.removeprefix("--like=") for word in shlex.split(line) if word.startswith("--like="))
    spec = repeat(manifest, tmp_path / "stage").spec
    assert {name: getattr(spec, name) for name in options} == options


def test_an_mpi_given_as_a_folder_gets_nothing_of_another_entry(write_site, publish, prefix):
    write_site("""
        scheduler.kind = "slurm"
        mpi.openmpi = { prefix = "/sw/alien", pmi = "pmi2", env.OF_THE_ALIEN = "1", scheduler_options = "--qos=alien" }
        partition.batch.mpi.openmpi.launcher_options = "--alien"
    """)
    publish({"mpi": "/usr"})
    done = hvdkit("job", "--prefix", prefix.path, "--", "true")
    assert "--mpi=pmix " in done.stdout
    assert "alien" not in (done.stdout + done.stderr).lower()


def test_jobs_of_a_repeat_on_another_machine_follow_the_stored_copy_of_the_site_file(publish, prefix):
    build = publish()
    repeated = build.model_copy(update={"site": {"scheduler": {"kind": "pbs", "account": "physics"}}})
    (build.folder / "manifest.json").write_text(repeated.model_dump_json())
    assert "#PBS -A physics" in hvdkit("job", "--prefix", prefix.path, "--", "true").stdout
