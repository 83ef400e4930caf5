"""The efficiency of tf_cnn_benchmarks, unchanged, from one node of scripts/cluster to two.

A run on one node and a run on two stay alive together and take turns, one step each, so the machine's drift cancels
and start-up is paid once. The run that waits is stopped with SIGSTOP. Two one-node runs side by side
show what the machine itself allows. Needs root, Slurm and an idle machine.
"""

import argparse
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CLUSTER = Path(__file__).resolve().parents[1] / "cluster"
ON_CPUS = ["--data_format=NHWC", "--device=cpu", "--local_parameter_device=cpu", "--horovod_device=cpu"]
RANK = '. "$1"; shift; echo "pid $$"; TF_USE_LEGACY_KERAS=1 exec python -B -u "$@"'


class Run:
    def __init__(self, hosts, options, log):
        nodes = hosts.count(",") + 1
        program = options.benchmarks / "scripts/tf_cnn_benchmarks/tf_cnn_benchmarks.py"
        flags = ["--variable_update=horovod", f"--model={options.model}", f"--batch_size={options.batch}", *ON_CPUS]
        flags += ["--num_batches=1000000", "--num_warmup_batches=2", "--display_every=1"]
        srun = ["srun", "--overlap", "--unbuffered", "--mpi=pmix", f"--nodes={nodes}", f"--ntasks={nodes}", "-w", hosts]
        command = [*srun, "sh", "-c", RANK, "sh", options.activate, program, *flags]
        self.nodes, self.pids, self.global_batch = nodes, [], None
        self.srun = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, text=True)
        self.step()  # through start-up and warm-up, and stopped before the next run starts

    def send(self, number):
        for pid in self.pids:
            os.kill(pid, number)

    def step(self):
        """Seconds until every rank has finished one more step."""
        started, finished = time.perf_counter(), 0
        self.send(signal.SIGCONT)
        for line in self.srun.stdout:
            self.pids += map(int, re.findall(r"^pid (\d+)", line))
            if batch := re.search(r"Batch size:\s+(\d+) global", line):
                self.global_batch = int(batch[1])
            finished += line.count("images/sec:")
            if finished >= self.nodes:
                self.send(signal.SIGSTOP)
                return time.perf_counter() - started
        sys.exit(f"The run on {self.nodes} nodes ended early.")


def measure(options):
    deadline = time.monotonic() + options.seconds
    with options.log.open("w") as log:
        one, other, two = runs = [Run(hosts, options, log) for hosts in ("node1", "node2", "node1,node2")]
    if two.global_batch != 2 * options.batch:
        sys.exit(f"The two ranks didn't train together: the global batch is {two.global_batch}.")
    pairs, unconnected, pool = [], [], ThreadPoolExecutor(2)
    while time.monotonic() < deadline or len(pairs) < 5:
        pairs.append((one.step(), two.step()))
        unconnected.append(max(pool.map(Run.step, (one, other))))
    for run in runs:
        run.send(signal.SIGKILL)
    low, median, high = statistics.quantiles([alone / together for alone, together in pairs], n=4)
    speeds = [
        nodes * options.batch / statistics.median(times) for nodes, times in enumerate(zip(*pairs, strict=True), 1)
    ]
    figures = {"pairs": len(pairs), "efficiency": median, "quartiles": [low, high], "images_per_second": speeds}
    over_unconnected = [apart / together for apart, (_, together) in zip(unconnected, pairs, strict=True)]
    figures["quartiles_of_share_of_unconnected_speed"] = statistics.quantiles(over_unconnected, n=4)
    print(json.dumps(figures | {"load": os.getloadavg()[0]}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "activate", type=lambda text: Path(text).resolve(), help="of a build with tf-keras and Open MPI"
    )
    parser.add_argument("benchmarks", type=Path, help="a checkout of tensorflow/benchmarks")
    parser.add_argument("--log", type=Path, default=Path(os.devnull), help="for the ranks' standard error")
    parser.add_argument("--model", default="resnet50")
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--seconds", type=int, default=280)
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        return measure(options)
    with tempfile.TemporaryDirectory(prefix="efficiency-") as folder:
        os.chmod(folder, 0o755)
        cluster = ["env", f"HVDKIT_CLUSTER={folder}/cluster", CLUSTER]
        subprocess.run([*cluster, "up"], stdout=sys.stderr, check=True)
        try:
            inside = ["salloc", "--quiet", "--nodes=2", sys.executable, __file__, "--inside", *sys.argv[1:]]
            return subprocess.run([*cluster, "run", *inside], timeout=options.seconds + 600).returncode
        finally:
            subprocess.run([*cluster, "down"])


if __name__ == "__main__":
    sys.exit(main())
