"""Finds the processes on this node that are the Python ranks of a job."""

import os
import re

# In the order in which they are believed: each launcher's ranks inherit the variables of the launcher around it.
RANK_VARIABLES = ("HOROVOD_RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID", "SLURM_PROCID")
# A job may run several programs at once. These tell their ranks apart.
LAUNCH_VARIABLES = ("HOROVOD_GLOO_RENDEZVOUS_PORT", "PMIX_NAMESPACE", "SLURM_STEP_ID")
# The command lines of this probe, and of launchers that are written in Python.
NO_RANK = re.compile(
    re.escape(os.path.dirname(os.path.abspath(__file__)))
    + r"|/torchrun\x00|\x00torch\.distributed\.(run|launch)\x00|/accelerate\x00launch\x00"
)


class RankProcess:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.variables = dict(entry.partition("=")[::2] for entry in self.read("environ").split("\0"))
        names = ("RANK",) if "TORCHELASTIC_RESTART_COUNT" in self.variables else RANK_VARIABLES  # torchrun's workers
        self.rank = next((int(self.variables[name]) for name in names if name in self.variables), None)
        self.launch = next((self.variables[name] for name in LAUNCH_VARIABLES if name in self.variables), "")
        maps = self.read("maps")
        self.is_python = bool(re.search(r"/(lib)?python[\d.]*t?(\.so[\d.]*)?( \(deleted\))?$", maps, re.MULTILINE))
        self.has_horovod = bool(re.search(r"/horovod/\w+/mpi_lib", maps))
        self.start_tick = int(self.statistics()[19])

    def read(self, name: str) -> str:
        with open(f"/proc/{self.pid}/{name}", errors="replace") as file:
            return file.read()

    def statistics(self, name: str = "stat") -> "list[str]":
        """The fields of proc_pid_stat(5) from the state on."""
        return self.read(name).rpartition(")")[2].split()

    def cpu_seconds(self, name: str = "stat") -> float:
        return sum(map(int, self.statistics(name)[11:13])) / os.sysconf("SC_CLK_TCK")

    def status_socket(self) -> "str | None":
        """The name of the socket on which hvdkit's Horovod answers, if this process has one open."""
        names = re.findall(r" (\d+) @(horovod-status-\w+)$", self.read("net/unix"), re.MULTILINE)
        folder = f"/proc/{self.pid}/fd"
        held = {os.path.basename(os.path.realpath(os.path.join(folder, number))) for number in os.listdir(folder)}
        return next((name for inode, name in names if f"socket:[{inode}]" in held), None)

    def is_on_another_host(self) -> bool:
        """Hosts that are containers on one machine may see each other's processes."""
        return all(
            os.readlink(f"/proc/{self.pid}/ns/{kind}") != os.readlink(f"/proc/self/ns/{kind}")
            for kind in ("uts", "net")
        )


def find_ranks(job_variable: str, job_id: str) -> "list[RankProcess]":
    """Also those that name no job at all, as Open MPI's don't if it starts them through ssh."""
    ranks = {}  # type: dict[tuple[object, ...], RankProcess]
    found = [process for process in _own_python_ranks() if process.variables.get(job_variable, job_id) == job_id]
    # A rank's wrapper script and its data-loader workers inherit its number. The workers start later than it does.
    for process in sorted(found, key=lambda process: (not process.has_horovod, process.start_tick, process.pid)):
        ranks.setdefault((process.launch, process.rank), process)
    return list(ranks.values())


def _own_python_ranks() -> "list[RankProcess]":
    processes = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            if os.stat(f"/proc/{pid}").st_uid == os.getuid():
                process = RankProcess(pid)
                is_rank = process.is_python and process.rank is not None
                if is_rank and not NO_RANK.search(process.read("cmdline")) and not process.is_on_another_host():
                    processes.append(process)
        except (OSError, ValueError, IndexError):  # it has just ended, or is protected
            continue
    return processes
