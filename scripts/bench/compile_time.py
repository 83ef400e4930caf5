"""Builds Horovod with upstream's settings and with ours, and compares the CPU time and the allreduce of the two."""

import argparse
import json
import logging
import os
import resource
import statistics
import sys
import tempfile
import time
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from hvdkit.errors import StepError
from hvdkit.install.pypi import install_wheels
from hvdkit.install.routes.route import BUILD_TOOLS, available_memory, job_count
from hvdkit.install.source import fetch_archive, unpack
from hvdkit.install.sources import Sources
from hvdkit.journal import Journal
from hvdkit.plan.recipe import horovod_variables, patches, recipe
from hvdkit.site.folders import Folders
from hvdkit.site.model import Site

HERE = Path(__file__).parent
STACK = HERE.parents[1] / "tests" / "full.yml"
ROUNDS = 15
BUILD_WHEEL = "import sys, setuptools.build_meta as backend; backend.build_wheel(sys.argv[1])"
SETTINGS = {
    "HOROVOD_WITH_TENSORFLOW": "1",
    "HOROVOD_WITH_PYTORCH": "1",
    "HOROVOD_WITH_MPI": "1",
    "HOROVOD_WITHOUT_MXNET": "1",
    "CMAKE_ARGS": "-DCCACHE_PROGRAM=OFF -DSCCACHE_EXECUTABLE=OFF",
    "CCACHE_DISABLE": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}


@dataclass(frozen=True)
class Build:
    patches: int
    cpu_seconds: float
    wall_seconds: float
    objects: int
    wheel_bytes: int


@dataclass(frozen=True)
class Bench:
    python: Path
    work: Path
    env: dict[str, str]
    journal: Journal

    def build(self, name: str, archive: Path, series: list[Path]) -> Build:
        self.journal.step(f"Building {name}, with {len(series)} patches")
        folder = self.work / name
        tree = unpack(archive, folder, series)
        cpu, wall = children_cpu_seconds(), time.monotonic()
        self.journal.run([self.python, "-c", BUILD_WHEEL, folder], self.env, cwd=tree)
        cpu, wall = children_cpu_seconds() - cpu, time.monotonic() - wall
        self.journal.step(f"Built {name} in {cpu:.1f} CPU seconds")
        wheel = next(folder.glob("*.whl"))
        with zipfile.ZipFile(wheel) as files:
            files.extractall(folder / "installed")
        objects = len(list((tree / "build").rglob("*.cc.o")))
        return Build(len(series), round(cpu, 1), round(wall, 1), objects, wheel.stat().st_size)

    def allreduce(self, name: str, backend: str) -> dict[str, float]:
        path = os.pathsep.join([str(self.work / name / "installed"), self.env["PYTHONPATH"]])
        env = self.env | {"PYTHONPATH": path, "HOROVOD_CPU_OPERATIONS": backend}
        result = self.work / "allreduce.json"
        self.journal.run(["mpirun", "-n", "2", self.python, HERE / "time_allreduce.py", result], env, cwd=self.work)
        return {f"{backend.lower()} {case}": ms for case, ms in json.loads(result.read_text()).items()}

    def compare_allreduce(self) -> dict[str, dict[str, float]]:
        """The builds take turns, so that a busy spell of the machine slows both."""
        self.journal.step("Timing allreduce")
        times: dict[str, dict[str, list[float]]] = {}
        for turn in range(ROUNDS):
            for backend in ("MPI", "GLOO"):
                for name in ("baseline", "ours") if turn % 2 else ("ours", "baseline"):
                    for case, ms in self.allreduce(name, backend).items():
                        times.setdefault(case, {}).setdefault(name, []).append(ms)
        return {case: compared(both["baseline"], both["ours"]) for case, both in times.items()}


def compared(baseline: list[float], ours: list[float]) -> dict[str, float]:
    """Other work on the machine only ever adds time, so each build's best launch counts."""
    figures = {
        "baseline_ms": min(baseline),
        "ours_ms": min(ours),
        "ratio": min(baseline) / min(ours),
        "baseline_median_ms": statistics.median(baseline),
        "ours_median_ms": statistics.median(ours),
    }
    return {name: round(value, 3) for name, value in figures.items()}


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def baseline_patches() -> list[Path]:
    return [patch for patch in patches().values() if b"\nPurpose: compatibility\n" in patch.read_bytes()]


def stack_python(work: Path, journal: Journal) -> Path:
    journal.step(f"Installing {STACK.name}, for its frameworks")
    output = journal.run([sys.executable, "-m", "hvdkit", "install", STACK, "--prefix", work / "stack", "--json"])
    return Path(json.loads(output[output.rindex("\n{") :])["python"])


def measure(python: Path | None, work: Path, as_json: bool) -> None:
    journal = Journal(work / "bench.log")
    sources = Sources(Folders.choose(Site()).cache, Site().mirrors)
    python = python.absolute() if python else stack_python(work, journal)
    tools = work / "tools"
    install_wheels([*BUILD_TOOLS, *recipe().requirements], python, sources, journal, "--target", tools)
    env = {name: value for name, value in os.environ.items() if not horovod_variables.LEAKS.fullmatch(name)}
    env |= SETTINGS
    env |= {"PYTHONPATH": str(tools), "PATH": f"{tools / 'bin'}{os.pathsep}{env['PATH']}"}
    env["CMAKE_BUILD_PARALLEL_LEVEL"] = str(job_count(len(psutil.Process().cpu_affinity()), available_memory()))
    bench, archive = Bench(python, work, env, journal), fetch_archive(sources, journal)
    # Ours goes first, so any cold cache counts against it.
    ours = bench.build("ours", archive, list(patches().values()))
    baseline = bench.build("baseline", archive, baseline_patches())
    ratio = round(baseline.cpu_seconds / ours.cpu_seconds, 2)
    allreduce = bench.compare_allreduce()
    if as_json:
        result = {"cpu_ratio": ratio, "baseline": asdict(baseline), "ours": asdict(ours), "allreduce": allreduce}
        print(json.dumps({"format": 1, **result}, indent=2))
        return
    print(f"{'':28}{'baseline':>10}{'ours':>10}{'ratio':>8}")
    print(f"{'build, CPU seconds':28}{baseline.cpu_seconds:10.1f}{ours.cpu_seconds:10.1f}{ratio:8.2f}")
    for case, row in allreduce.items():
        print(f"{case + ', ms':28}{row['baseline_ms']:10.2f}{row['ours_ms']:10.2f}{row['ratio']:8.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench-build", description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--python", type=Path, help=f"one with TensorFlow and PyTorch; by default, install {STACK.name}"
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this new folder, and leave it there")
    options = parser.parse_args()
    if options.python and not os.access(options.python, os.X_OK):
        parser.error(f"{options.python} is not a program")
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} already exists")
    logging.basicConfig(format="==> %(message)s")
    logging.getLogger("hvdkit").setLevel(logging.INFO)
    with tempfile.TemporaryDirectory(prefix="bench-build-") as temporary:
        try:
            measure(options.python, (options.keep or Path(temporary)).absolute(), options.json)
        except StepError as error:
            sys.exit("\n".join([*error.output.splitlines()[-50:], str(error)]))


if __name__ == "__main__":
    main()
