"""Watches a job's ranks on this node, until they make progress or the time is up. It never stops or signals them.

Arguments: this node's name, the job's variable and its value, the seconds to watch, and the path of py-spy.
"""

import base64
import json
import os
import socket
import subprocess
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .job_processes import RankProcess, find_ranks
else:  # as a script, it has its own folder on the path
    from job_processes import RankProcess, find_ranks

SECONDS_BETWEEN_LOOKS = 1
ANSWER_TIMEOUT_SECONDS = 3
PY_SPY_TIMEOUT_SECONDS = 8
PIECE_LENGTH = 800  # srun mixes the lines of several nodes once they are longer than 1,024 bytes


def ask_horovod(process: RankProcess) -> "dict[str, object] | None":
    """Horovod can't answer before hvd.init(), nor while a library holds Python's global lock."""
    name = process.status_socket()
    if name is None:
        return None
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(ANSWER_TIMEOUT_SECONDS)
            connection.connect("\0" + name)
            with connection.makefile("rb") as answer:
                return dict(json.loads(answer.read().decode()), source="Horovod")
    except (OSError, ValueError):
        return None


def ask_py_spy(process: RankProcess, py_spy: str) -> "dict[str, object]":
    command = [py_spy, "dump", "--nonblocking", "--json", "--locals", "--pid", str(process.pid)]
    try:
        threads = json.loads(subprocess.check_output(command, stderr=subprocess.PIPE, timeout=PY_SPY_TIMEOUT_SECONDS))
    except subprocess.CalledProcessError as error:
        return {"problem": "py-spy: " + error.stderr.decode(errors="replace").strip().partition("\n")[0]}
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        return {"problem": f"py-spy: {error}"}
    main = [each for each in threads if each["thread_name"] == "MainThread" or each["os_thread_id"] == process.pid]
    frames = (main or threads[-1:] or [{"frames": []}])[0]["frames"]  # Python lists its oldest thread last
    values = [{each["name"]: each["repr"] for each in frame["locals"] or []} for frame in frames]
    names = [own.get("name") or "" for frame, own in zip(frames, values) if "/horovod/" in frame["filename"]]
    return {
        "source": "py-spy",
        "stack": [[frame["filename"], frame["line"], frame["name"]] for frame in frames],
        "in_horovod": any("/horovod/" in frame["filename"] for frame in frames),
        "tensor": next((name.strip('"') for name in reversed(names) if name.startswith('"')), None),
        "values": hash(repr(values)),  # a loop's counter shows progress; the values themselves stay on the node
    }


class Watch:
    def __init__(self, process: RankProcess, py_spy: str) -> None:
        self.process = process
        self.py_spy = py_spy
        self.looks = []  # type: list[dict[str, object]]
        self.clocks = []  # type: list[tuple[float, float, float]]
        self.state = ""

    def look(self) -> None:
        try:
            seen = ask_horovod(self.process) or ask_py_spy(self.process, self.py_spy)
            main_thread = f"task/{self.process.pid}/stat"
            self.clocks.append((time.monotonic(), self.process.cpu_seconds(), self.process.cpu_seconds(main_thread)))
            self.state = self.process.statistics()[0]
            self.looks.append(seen)
        except (OSError, IndexError):
            self.state = "ended"

    def differs(self, *keys: str) -> bool:
        """Between looks from the same source."""
        sources = {look.get("source") for look in self.looks}
        return len({repr([look.get(key) for key in ("source", *keys)]) for look in self.looks}) > len(sources)

    def finished_some(self) -> "bool | None":
        """Where Horovod doesn't count its operations, a rank that is seen to leave it must have ended one."""
        if any("finished" in look for look in self.looks):
            return self.differs("finished")
        inside = [look["in_horovod"] for look in self.looks if "in_horovod" in look]
        return (True, False) in zip(inside, inside[1:]) or None

    def advanced(self) -> bool:
        """A rank that has only moved into Horovod may hang there."""
        finished = self.finished_some()
        if finished is None and self.looks:
            finished = self.differs("stack", "values") and not self.looks[-1].get("in_horovod")
        return self.state == "ended" or bool(finished)

    def report(self, job_variable: str) -> "dict[str, object]":
        last = next((look for look in reversed(self.looks) if "stack" in look), self.looks[-1])
        seconds, cpu, main_cpu = (after - before for before, after in zip(self.clocks[0], self.clocks[-1]))
        return {
            **{key: last[key] for key in ("source", "stack", "tensor", "problem", "unfinished") if key in last},
            "launcher_rank": self.process.rank,
            "horovod_rank": last.get("rank", -1),
            "size": last.get("size", -1),
            "launch": self.process.launch,
            "names_job": job_variable in self.process.variables,
            "has_horovod": self.process.has_horovod or last.get("size", -1) != -1,  # or a group of torch.distributed
            "state": self.state,
            "seconds": seconds,
            "moved": self.differs("stack", "values"),
            "finished_some": self.finished_some(),
            "busy_cores": cpu / (seconds or 1),
            "main_thread_busy": main_cpu / (seconds or 1),
        }


def main(node: str, job_variable: str, job_id: str, seconds: str, py_spy: str) -> None:
    watches = [Watch(process, py_spy) for process in find_ranks(job_variable, job_id)]
    deadline = time.monotonic() + float(seconds)
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(Watch.look, watches))
        while watches:
            time.sleep(SECONDS_BETWEEN_LOOKS)
            list(pool.map(Watch.look, watches))
            if time.monotonic() > deadline or all(watch.advanced() for watch in watches):
                break
    reports = [watch.report(job_variable) for watch in watches if watch.looks]
    packed = base64.b64encode(zlib.compress(json.dumps(reports).encode())).decode()
    for start in range(0, len(packed), PIECE_LENGTH):
        end = start + PIECE_LENGTH
        piece = {"node": node or os.environ["SLURMD_NODENAME"], "piece": packed[start:end], "last": end >= len(packed)}
        print(f"<hvdkit>{json.dumps(piece)}</hvdkit>", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
