"""`hvdkit verify` with no scheduler: a healthy build passes, and each check fails for its fault."""

import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.commands import hvdkit, refusal
from support.machine import write_program

TORCH = ("--only", "correctness,pytorch")
ODD = 'it\'s "$HOME" `id` [1] {nodes} %s\\'


@pytest.fixture
def other_mpi(horovod, tmp_path):
    """A copy of the build's MPI, with the same soname and another version."""
    mpi = horovod.result["mpi"]
    original, version = Path(mpi["library"]), f"v{mpi['version']}".encode()
    other = tmp_path / re.match(r".*\.so\.\d+", original.name)[0]
    other.write_bytes(original.read_bytes().replace(version, b"v".ljust(len(version), b"9")))
    return other


def test_a_healthy_build_passes_despite_odd_paths_and_another_mpi_in_reach(verify_words, horovod, other_mpi, tmp_path):
    seen = tmp_path / "seen"
    python = write_program(tmp_path / ODD / "python", f'printf %s "$NOTE" >{seen}; exec python3 "$@"')
    site = f"[partition.here]\nenv.NOTE = '''{ODD}'''\n"
    more = ["-S", f"python={python}", "--junit", tmp_path / "junit.xml"]
    words = verify_words(horovod, *more, site=site, results=tmp_path / ODD)
    summary = hvdkit(*words, env={"LD_LIBRARY_PATH": other_mpi.parent}).stdout

    assert seen.read_text() == ODD
    assert "PASSED: 17 passed, 0 failed" in summary
    assert re.search(r"SKIP  gpu-placement, gpu-collectives, nccl-network.*\n +the site declares no GPU", summary)
    assert re.search(r"SKIP  tf_cnn_benchmarks.*\n.*--benchmarks", summary)
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert suite.get("failures") == "0"
    assert suite.find("testcase[@name='training:tensorflow']/system-out").text.startswith("the same weights")
    assert suite.find("testcase[@name='gpu-placement:pytorch']/skipped") is not None
    assert len(list((tmp_path / ODD).glob("0.28.1-*/here/*.json"))) == 1


def test_each_claim_fails_for_its_own_fault(verify, horovod, other_mpi):
    """One launch, since the claims are judged apart."""
    outcome = verify(
        horovod,
        *(*TORCH, "-S", "features=mpi,nccl", "-S", "cores_per_rank=1"),
        faults="wrong_values no_learning ddp_without_exchange one_core crash_at_exit",
        site=f'partition.here.env.LD_PRELOAD = "{other_mpi}"\n',
    )
    expected = {
        "extension": "built with gloo, mpi, not with mpi, nccl",
        "mpi-library": f"loaded another MPI, .* from {other_mpi}.* look at LD_LIBRARY_PATH",
        "binding": "confined to too few cores .* 1 core for 2 ranks",
        "collectives": "allreduce gave .* allgather gave .* broadcast gave .* alltoall gave .* reducescatter gave",
        "training": "the loss didn't fall",
        "allreduce-sweep": "wrong values at 1 KiB",
        "ddp": "the weights of rank 0 .* differ by .* from those of one process",
        "clean-exit": "the launcher exited with code 3",
    }
    assert outcome.passed.keys() == {"ranks:pytorch"}
    for name, pattern in expected.items():
        assert re.search(pattern, outcome.failed[f"{name}:pytorch"])


def test_bfloat16_is_checked_only_where_the_build_has_it(verify, horovod):
    wrong = verify(horovod, *TORCH, faults="bfloat16_through_float16").failed
    assert wrong.keys() == {"collectives:pytorch"}
    assert re.fullmatch(r"[^;]*: broadcast in bfloat16 gave \[inf\] in place of [^;]*", wrong["collectives:pytorch"])
    assert verify(horovod, *TORCH, faults="no_bfloat16").failed == {}


def test_an_average_over_one_rank_is_checked_at_odd_sizes(verify, horovod):
    wrong = verify(horovod, *TORCH, faults="short_average_over_one_rank").failed
    assert wrong.keys() == {"collectives:pytorch"}
    assert re.fullmatch(r"rank 0 [^;]*: an average over one rank gave [^;]*", wrong["collectives:pytorch"])


def test_replicas_that_drift_apart_fail(verify, horovod):
    outcome = verify(horovod, "--only", "correctness,tensorflow", faults="no_exchange")
    assert outcome.failed.keys() == {"training:tensorflow"}
    assert "the replicas drifted apart" in outcome.failed["training:tensorflow"]


def test_a_horovod_without_its_extension_fails_with_the_cause_and_the_fix(verify, horovod, tmp_path):
    installed = horovod.python.parents[1].glob("lib/python3.??/site-packages/horovod")
    shutil.copytree(next(installed), tmp_path / "stray" / "horovod", ignore=shutil.ignore_patterns("*.so"))
    outcome = verify(horovod, *TORCH, env={"PYTHONPATH": tmp_path / "stray"})
    assert not outcome.passed
    (failure,) = (check for check in outcome.json["checks"] if check["result"] == "fail")
    assert failure["name"] == "extension:pytorch"
    assert "failed while loading the extension" in failure["reason"]
    assert "extension" in failure["cause"]
    assert failure["fix"]


def test_a_declared_gpu_that_isnt_there_fails(verify, horovod):
    site = "[partition.gpu]\ngpus_per_node = 2\n"
    outcome = verify(horovod, "--only", "gpu,pytorch", site=site, env={"CUDA_VISIBLE_DEVICES": ""})
    assert outcome.failed.keys() == {"gpu-placement:pytorch"}
    assert "sees 0 GPUs, but the partition declares 2" in outcome.failed["gpu-placement:pytorch"]
    assert not outcome.passed


def test_a_run_that_leaves_out_something_that_was_asked_for_doesnt_pass(verify, horovod):
    outcome = verify(horovod, "--only", "correctness,gpu,spark,pytorch")
    assert (outcome.json["passed"], outcome.failed) == (False, {})
    assert outcome.json["undecided"] == ["verify:gpu", "verify:spark"]


@pytest.mark.parametrize("only", ["gpu", "compile,pytorch"], ids=["all skipped", "none selected"])
def test_a_run_in_which_no_check_ran_fails(verify, horovod, only):
    assert verify(horovod, "--only", only).failed == {"verify": "no check ran"}


def test_the_site_can_require_a_check(verify, horovod):
    outcome = verify(horovod, "--only", "tf_cnn_benchmarks", site='[verify]\nrequire = ["tf_cnn_benchmarks"]\n')
    assert outcome.failed["tf_cnn_benchmarks:tensorflow"].startswith(
        "required, but skipped: tf_cnn_benchmarks was not found"
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-S", "model=alexnet"], "alexnet"),
        (["-S", "repeats=0"], "repeats must be at least 1"),
        (["--nodes", "1,2", "--local"], "needs a scheduler"),
    ],
)
def test_bad_input_is_refused(verify_words, horovod, words, message):
    assert message in refusal(*verify_words(horovod, *words))


@pytest.mark.parametrize(
    ("framework", "model"),
    [
        ("pytorch", "resnet50"),
        pytest.param("pytorch", "vgg16", marks=pytest.mark.matrix),
        pytest.param("tensorflow", "resnet50", marks=pytest.mark.matrix),
        pytest.param("tensorflow", "vgg16", marks=pytest.mark.matrix),
    ],
)
def test_the_synthetic_benchmark_trains_the_real_models(verify, horovod, framework, model):
    small = [f"--set={each}" for each in (f"model={model}", "batch=1", "repeats=1")]
    outcome = verify(horovod, "--nodes", "1", "--only", f"synthetic,{framework}", *small)
    assert outcome.passed[f"synthetic:{framework}"].startswith(f"{model}: ")
    records = next(outcome.logs.glob("stage/*/*/*/*/launch-1/*.jsonl")).read_text()
    parameters = int(re.search(r'"parameters": (\d+)', records)[1])
    assert parameters == pytest.approx({"resnet50": 25.56e6, "vgg16": 138.36e6}[model], rel=0.002)


def test_the_compile_check_fails_when_the_sites_compiler_breaks(verify, horovod, tmp_path):
    compiler = write_program(tmp_path / "g++", "echo 'cc1plus: error while loading shared libraries' >&2; exit 1")
    outcome = verify(horovod, "--only", "compile", site=f'compiler = "{compiler}"\n')
    assert outcome.failed.keys() == {"compile"}
    assert re.match(r"Horovod no longer builds: .*g\+\+", outcome.failed["compile"])


@pytest.mark.matrix
def test_the_compile_check_compiles_afresh(verify, mvapich_install):
    outcome = verify(mvapich_install, "--only", "compile")
    assert outcome.passed.keys() == {"compile"}
    stage = next(outcome.logs.glob("stage/*/*/*/HorovodCompile"))
    assert "Compiling Horovod" in (stage / "install.log").read_text()
    assert not (stage / "prefix" / "builds").exists()
