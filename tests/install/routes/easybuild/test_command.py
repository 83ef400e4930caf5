"""`hvdkit easybuild` under the real EasyBuild, as far as it goes without compiling."""

import filecmp
import json
import re
from pathlib import Path

import pytest

from hvdkit.install.source import unpack
from hvdkit.plan.recipe import recipe
from support.commands import hvdkit, hvdkit_json, refusal, run
from support.machine import module_env, write_module, write_program

WITH_CUDA = "PyTorch-2.9.1-foss-2024a-CUDA-12.6.0.eb"


def parameters_of(easyconfig):
    parameters = dict.fromkeys(["SYSTEM", "EXTERNAL_MODULE", "SOURCELOWER_TAR_GZ"])
    exec(Path(easyconfig).read_text(), parameters)
    return parameters


def exported(easyconfig, env=None):
    """The variables of a shell that has run the easyconfig's `preinstallopts`, less EasyBuild's templates."""
    commands = re.sub(r"%\(\w+\)s", "", parameters_of(easyconfig)["preinstallopts"])
    pairs = run("bash", "-c", f"{commands} env -0", env=env).stdout.split("\0")
    return dict(pair.split("=", 1) for pair in pairs if pair)


def test_the_cuda_variant_on_easybuilds_own_pytorch_passes_the_style_check_and_a_dry_run(easybuild, scratch):
    written = hvdkit_json("easybuild", "--on", WITH_CUDA, "--cuda-arch", "80,90", env=easybuild.env, cwd=scratch)
    name = f"Horovod-{recipe().version}-foss-2024a-CUDA-12.6.0-PyTorch-2.9.1"
    assert written["easyconfig"] == str(scratch / "easybuild-foss-2024a-CUDA-12.6.0-PyTorch-2.9.1" / f"{name}.eb")
    assert "[PASS]" in easybuild.eb("--check-style", written["easyconfig"]).stdout

    Path(written["easyconfig"]).with_name(recipe().archive).touch()  # a dry run only pretends to download it
    # EasyBuild's dry run can't show the install or the sanity check of a Python package, so those are read below.
    steps = easybuild.eb("--extended-dry-run", "--disable-rpath", written["easyconfig"]).stdout
    for module in ("NCCL/2.27.5-GCCcore-13.3.0-CUDA-12.6.0", "PyTorch/2.9.1-foss-2024a-CUDA-12.6.0", "CMake/3.29.3"):
        assert f"module load {module}" in steps
    assert f"modules/all/{written['module']}.lua" in steps
    parameters = parameters_of(written["easyconfig"])
    assert parameters["cuda_compute_capabilities"] == ["8.0", "9.0"]
    (sanity_check,) = parameters["sanity_check_commands"]
    assert re.fullmatch(r"mpirun .* -n 2 python \S+check_extension.py pytorch \S+ cuda,mpi,nccl 2", sanity_check)

    modules = {"EBROOTOPENMPI": "/mpi", "EBROOTCUDA": "/cuda", "EBROOTNCCL": "/nccl", "OPTFLAGS": "-O2 -march=znver4"}
    found = exported(written["easyconfig"], env={**modules, "CCL_ROOT": "/stray", "HOROVOD_WITHOUT_MPI": "1"})
    assert not {"CCL_ROOT", "HOROVOD_WITHOUT_MPI"} & found.keys()
    assert (found["HOROVOD_GPU_OPERATIONS"], found["HOROVOD_NCCL_LIB"]) == ("NCCL", "/nccl/lib")
    assert found["HOROVOD_BUILD_CUDA_CC_LIST"] == "80,90"  # not a template, which the site's own setting would fill
    assert found["HOROVOD_BUILD_ARCH_FLAGS"] == "-O2 -march=znver4"
    assert "-DMPI_CXX_COMPILER=/mpi/bin/mpicxx" in found["CMAKE_ARGS"]


def test_what_tensorflow_doesnt_name_comes_from_its_toolchains_generation(easybuild, scratch):
    words = ["--on", "TensorFlow/2.18.1-foss-2024a-CUDA-12.6.0", "--gpu", "mpi", "--gloo", "-o", scratch / "out"]
    written = hvdkit_json("easybuild", *words, env=easybuild.env)
    assert written["module"].endswith("-foss-2024a-CUDA-12.6.0-TensorFlow-2.18.1-GPUDirect-Gloo")
    text = Path(written["easyconfig"]).read_text()
    for line in ("('CMake', '3.29.3')", "('PyYAML', '6.0.2')", "'OMPI_MCA_opal_cuda_support': 'true'"):
        assert line in text
    assert "('NCCL'" not in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["PyTorch-9.eb"], "EasyBuild can't read PyTorch-9.eb"),
        (["zlib-1.3.1.eb"], "of PyTorch or TensorFlow, not of zlib"),
        (["TensorFlow-2.13.0-foss-2023a.eb"], "TensorFlow 2.13.0 is too old"),
        (["TensorFlow-2.18.1-foss-2024a.eb", "--gpu", "nccl"], "needs a TensorFlow that depends on CUDA"),
        ([WITH_CUDA, "--mpi", "mpich"], "leave out --mpi"),
    ],
)
def test_a_framework_that_wont_do_is_refused_and_nothing_is_written(easybuild, scratch, words, message):
    assert message in refusal("easybuild", "-o", scratch / "out", "--on", *words, env=easybuild.env)
    assert not (scratch / "out").exists()


def test_on_external_modules_eb_arrives_at_the_plans_source_and_variables(horovod, easybuild, scratch):
    write_module(easybuild.modules, "licence/1", "setenv LICENCE granted")
    flags = "-DSITE='a  b' -DSHARE=\"50%\" $HOME `id` \\ é " + "-DLONG" * 30
    (scratch / "site.toml").write_text(f'modules = ["licence"]\nbuild_env.CXXFLAGS = {json.dumps(flags)}\n')
    words = ["--python", horovod.python, "--mpi", "/usr", "--site", scratch / "site.toml"]
    written = hvdkit_json("easybuild", *words, "-o", scratch / "out", env=easybuild.env)
    assert "[PASS]" in easybuild.eb("--check-style", written["easyconfig"]).stdout
    assert 'module load "licence/1"' in next(Path(written["modulepath"]).glob("Horovod-environment/*")).read_text()

    minor = horovod.manifest["plan"]["environment"]["python_version"].split(".")[1]
    assert f"req_py_minver = {minor}\n" in Path(written["easyconfig"]).read_text()

    planned = hvdkit_json("plan", *words, env=easybuild.env)["build_env"]
    found = exported(written["easyconfig"])
    assert {name: found[name] for name in planned} == planned
    assert found["CXXFLAGS"] == flags

    easybuild.env["MODULEPATH"] += f":{written['modulepath']}"
    easybuild.eb(written["easyconfig"], "--stop=patch", "--enforce-checksums")
    (patched,) = easybuild.prefix.glob("build/Horovod/*/*/horovod-*")
    ours = unpack(scratch / "out" / recipe().archive, scratch / "ours")
    names = [str(path.relative_to(ours)) for path in ours.rglob("*") if path.is_file()]
    assert filecmp.cmpfiles(ours, patched, names, shallow=False)[1:] == ([], [])


def test_a_failed_compile_shows_the_compilers_words_and_publishes_nothing(horovod, easybuild, scratch):
    cmake = write_program(scratch / "cmake", "echo 'error: the disk is on fire' >&2; exit 1")
    (scratch / "site.toml").write_text(f'build_env.HOROVOD_CMAKE = "{cmake}"\n')
    words = ["--via", "easybuild", "--python", horovod.python, "--mpi", "/usr", "--site", scratch / "site.toml"]
    done = hvdkit("install", *words, "--prefix", scratch / "prefix", env=easybuild.env, check=False)
    assert done.returncode == 1
    assert "the disk is on fire" in next(scratch.glob("prefix/logs/*.log")).read_text()
    assert "the disk is on fire" in done.stderr
    assert not list(scratch.glob("prefix/builds/*"))


@pytest.mark.parametrize(
    ("line", "output", "message"),
    [("", "a b", "holds ' ', which EasyBuild"), ('build_env.A = "%(name)s"', "new", "The value of A holds %(name)s")],
)
def test_what_easybuild_would_garble_is_refused_before_any_work(tmp_path, line, output, message):
    (tmp_path / "site.toml").write_text(line)
    assert message in refusal("easybuild", "--site", "site.toml", "-o", output, cwd=tmp_path)
    assert not (tmp_path / output).exists()


def test_without_a_usable_eb_nothing_is_installed(tmp_path):
    words = ["install", "--prefix", tmp_path / "prefix", "--via", "easybuild"]
    assert "no `eb` on PATH" in refusal(*words, env={"PATH": "/usr/bin"})
    write_program(tmp_path / "bin/eb", "echo 'This is EasyBuild 4.9.4 (framework: 4.9.4)'")
    assert "needs EasyBuild 5.0 or later" in refusal(*words, env={"PATH": f"{tmp_path}/bin:/usr/bin"})
    assert not (tmp_path / "prefix").exists()


def test_verify_says_what_is_wrong_with_a_module_that_is_not_hvdkits(tmp_path):
    write_module(tmp_path, "Horovod/empty", "setenv EBROOTHOROVOD /nowhere")
    words, env = ["--prefix", tmp_path / "prefix"], module_env("lmod", tmp_path)
    assert "has no Horovod" in refusal("verify", "Horovod/empty", *words, env=env)
    assert "`module load Horovod/1` did not load it" in refusal("verify", "Horovod/1", *words, env=env)
    assert "has no module 'horovod/1'" in refusal("verify", "horovod/1", *words, env=env)


def test_verify_runs_a_module_that_is_not_hvdkits_and_keeps_its_results_apart(horovod, tmp_path):
    name = horovod.manifest["plan"]["module"].replace("horovod/", "Horovod/")
    write_module(tmp_path / "modules", name, f"prepend-path PATH {horovod.python.parent}")
    words, env = ["--prefix", tmp_path / "prefix", "--results", tmp_path], module_env("lmod", tmp_path / "modules")
    verified = hvdkit_json("verify", name, "--local", "--only", "correctness", "--only", "pytorch", *words, env=env)
    assert (verified["passed"], verified["module"]) == (True, name)
    assert [path.parts[-3] for path in tmp_path.glob("0*/*/*.json")] == [f"{name.partition('/')[2]}@Horovod"]


def test_an_empty_name_after_on_doesnt_start_the_other_kind_of_easyconfig(tmp_path):
    assert "--on needs the name" in refusal("easybuild", "--on", "", "-o", "a b", cwd=tmp_path)
