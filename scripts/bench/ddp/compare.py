"""Times untuned Horovod against its peer, on ranks of one core each.

The peer is DDP with Gloo for PyTorch, and MultiWorkerMirroredStrategy for TensorFlow. Training steps are also timed on
unconnected ranks, and allreduces in raw MPI. All take turns in the same processes, so each ratio is of two blocks that
ran within a second or so.
`--framework backend` times torch.distributed on the back end `horovod`, and on Gloo's as its peer.
A step's added time is its time less that of unconnected ranks. Models whose package the build lacks are left out.
Needs a build with Open MPI; the two nodes of scripts/cluster need root and Slurm.
"""

import argparse
import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from figures import summarise, table
from plot import plot
from workloads import MEMORY, ONLY_PYTORCH, ONLY_TENSORFLOW, WORKLOADS

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
CLUSTER = ROOT / "scripts" / "cluster"
FRAMEWORKS = ["pytorch", "tensorflow", "backend"]
ONLY_LOOPBACK = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
MPIRUN = ["mpirun", "--allow-run-as-root", "--bind-to", "core"]
SRUN = ["srun", "--mpi=pmix", "--nodes=2"]


@contextlib.contextmanager
def one_host(work: Path, ranks: int) -> Iterator[tuple[list[Any], list[str], str]]:
    """Gives the words that lead to the machine, the launcher there, and the ranks' hosts."""
    yield ONLY_LOOPBACK, [*MPIRUN, "-n", str(ranks)], ",".join(["localhost"] * ranks)


@contextlib.contextmanager
def two_nodes(work: Path, ranks: int) -> Iterator[tuple[list[Any], list[str], str]]:
    cluster = ["env", f"HVDKIT_CLUSTER={work / 'cluster'}", CLUSTER]
    if subprocess.run([*cluster, "up"], stdout=sys.stderr).returncode:
        sys.exit("The test cluster didn't start. `--place host` needs none.")
    try:
        yield [*cluster, "run"], SRUN, "node1,node2"
    finally:
        subprocess.run([*cluster, "down"])


PLACES = {"host": one_host, "nodes": two_nodes}


def install(work: Path) -> Path:
    words = [sys.executable, "-m", "hvdkit", "install", ROOT / "tests" / "full.yml", "--mpi=openmpi", "--json"]
    env = {**os.environ, "HVDKIT_BENCHMARKS": "none"}
    done = subprocess.run([*words, f"--prefix={work / 'prefix'}"], env=env, stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(done.returncode)  # hvdkit has said why
    return Path(json.loads(done.stdout)["activate"])


def measure(given: argparse.Namespace, work: Path) -> Iterator[dict[str, Any]]:
    builds = {"ours": given.activate or install(work), **({"baseline": given.baseline} if given.baseline else {})}
    nothing_else = {"PATH": os.environ["PATH"], "HOME": str(work), **dict(each.split("=", 1) for each in given.set)}
    output = work / "samples.json"

    def run(*words: Any) -> Any:
        done = subprocess.run(words, env=nothing_else, capture_output=True)
        if done.returncode:
            sys.exit((done.stdout + done.stderr).decode(errors="replace"))
        return json.loads(output.read_text())

    for place in given.place:
        with PLACES[place](work, given.ranks) as (there, launcher, hosts):
            for framework, build in itertools.product(given.framework, builds):
                print(f"Timing {framework} on {hosts} ({build})", file=sys.stderr)
                python = [*there, "sh", "-c", '. "$0" && exec "$@"', builds[build].absolute(), *launcher, "python"]
                others = ONLY_TENSORFLOW if framework == "pytorch" else ONLY_PYTORCH
                program, others = ("backend_rank.py", [MEMORY]) if framework == "backend" else ("rank.py", others)
                chosen = [each for each in given.workload if each not in others]
                settings = [framework, hosts, str(given.rounds), str(given.busy), output]
                results = run(*python, HERE / program, *settings, *(each for each in chosen if each != MEMORY))
                if MEMORY in chosen:
                    peak = [*python, HERE / "peak_memory.py"]
                    results[MEMORY] = {name: [run(*peak, name, hosts, output)] for name in ("horovod", "peer", "tuned")}
                for workload, samples in results.items():
                    case = {"build": build, "place": place, "framework": framework, "workload": workload}
                    yield case | summarise(workload, samples)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench-ddp", description=__doc__)
    parser.add_argument("--activate", type=Path, metavar="FILE", help="a build's activate.sh; default: install one")
    parser.add_argument("--baseline", type=Path, metavar="FILE", help="another build's activate.sh, to time as well")
    for name, choices in {"--place": PLACES, "--framework": FRAMEWORKS, "--workload": WORKLOADS}.items():
        parser.add_argument(name, nargs="+", choices=list(choices), default=list(choices), help="default: all")
    parser.add_argument(
        "--rounds", type=int, default=7, choices=range(2, 100), metavar="N", help="at least; default: 7"
    )
    parser.add_argument("--ranks", type=int, default=2, metavar="N", help="on one host, for PyTorch; default: 2")
    parser.add_argument("--busy", type=int, default=0, metavar="N", help="busy processes on each rank's core")
    parser.add_argument("--set", "-S", action="append", default=[], metavar="NAME=VALUE", help="a variable for ranks")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="also draw the training steps, as SVG")
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="hvdkit-bench-") as work:
        results = list(measure(given, Path(work)))
    print(json.dumps({"results": results}, indent=2) if given.json else table(results))
    if given.plot:
        given.plot.write_text(plot([each for each in results if each["build"] == "ours"]), encoding="utf-8")


if __name__ == "__main__":
    main()
