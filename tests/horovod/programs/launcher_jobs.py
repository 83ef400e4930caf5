"""Usage: launcher_jobs.py NAME=MPI_PREFIX...    (under two_hosts.sh)

Start a job in each way that Horovod can. results.json gets what the ranks said, and every command line seen.
The jobs share this process because the launcher imports a whole framework to ask what was built.
"""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path
from unittest import mock

sys.modules["distutils"] = None  # as on Python 3.12, whichever Python this is

import horovod  # noqa: E402
from horovod.runner import launch  # noqa: E402

RANK = str(Path(__file__).with_name("launcher_rank.py"))
MPI_SIZE = str(Path(__file__).with_name("launcher_mpi_size.py"))
SSH = {"ssh_port": 2222, "ssh_identity_file": os.path.abspath("id")}
OPTIONS = {**SSH, "verbose": 2, "disable_cache": True, "start_timeout": 300}


def identify():
    names = {"key": "_HOROVOD_SECRET_KEY", "token": "_HOROVOD_SECRET_TOKEN", "password": "LAB_PASSWORD"}
    found = {what: os.environ.get(name) for what, name in (names | {"rank": "HOROVOD_RANK"}).items()}
    found["torch"] = [os.environ.get(each) for each in ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")]
    return {"address": os.environ.get("MASTER_ADDR"), "host": socket.gethostname(), "folder": os.getcwd(), **found}


def count_ranks(library):
    """Ask the launcher's own MPI, since Horovod is built against only one; in a process with no other libssl."""
    with tempfile.NamedTemporaryFile("r") as size:
        subprocess.run([sys.executable, MPI_SIZE, library, size.name], close_fds=False, check=True)
        return {**identify(), "size": int(size.read())}


def run_with_mpi(prefix):
    # UCX would take the two hosts for one, and try shared memory between them.
    with mock.patch.dict(os.environ, PATH=f"{prefix}/bin:{os.environ['PATH']}", UCX_TLS="tcp,self"):
        return horovod.run(
            count_ranks,
            args=(f"{prefix}/lib/libmpi.so",),
            num_proc=3,
            hosts="head:1,node:2",
            use_mpi=True,
            network_interfaces=["eth0"],
            **OPTIONS,
        )


def run_with_jsrun():
    """There is no LSF to test on: a stand-in jsrun starts one rank with its own environment, as the real one does."""
    Path("jsrun").write_text('#!/bin/sh\nwhile [ "$1" != "$RANK_PYTHON" ]; do shift; done\nexec "$@"\n')
    Path("jsrun").chmod(0o700)
    lsf = {"using_lsf": True, "get_num_cores": 1, "get_num_threads": 1, "get_num_gpus": 1}
    with (
        mock.patch.dict(os.environ, PATH=f"{os.getcwd()}:{os.environ['PATH']}", RANK_PYTHON=sys.executable),
        mock.patch.multiple(launch.lsf.LSFUtils, **{name: mock.Mock(return_value=lsf[name]) for name in lsf}),
        mock.patch.object(launch.driver_service, "get_common_interfaces", return_value={"lo"}),
    ):
        return horovod.run(identify, hosts="head:1", **OPTIONS)


def run_on_node(**ssh_files):
    files = {Path.home() / ".ssh" / name: text for name, text in ssh_files.items()}
    before = {path: path.read_text() if path.exists() else "" for path in files}
    for path, text in files.items():
        path.write_text(text + "\n")
    try:
        return horovod.run(identify, hosts="node:1", use_gloo=True, network_interfaces=["eth0"], **OPTIONS)
    except RuntimeError:
        return "refused"
    finally:
        for path, text in before.items():
            path.write_text(text)


def run_after_a_change_of_host_key():
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "earlier"], check=True)
    return run_on_node(known_hosts=f"[node]:2222 {Path('earlier.pub').read_text()}")


def run_in_an_odd_folder():
    folder = Path("Ada's $HOME work")
    folder.mkdir()
    os.chdir(folder)
    try:
        with mock.patch.dict(os.environ, HOROVOD_RANK="7", HOROVOD_SIZE="8"):
            return run_on_node()
    finally:
        os.chdir("..")


def horovodrun(name, *words):
    ssh = ["--ssh-port", str(SSH["ssh_port"]), "--ssh-identity-file", SSH["ssh_identity_file"]]
    options = ["--verbose", "--disable-cache", "--start-timeout", "300", "--gloo-timeout-seconds", "300"]
    sys.stdout.flush()
    if (child := os.fork()) == 0:  # with MPI, horovodrun becomes mpirun
        sys.argv = ["horovodrun", *ssh, *options, *words, sys.executable, RANK, name]
        try:
            launch.run_commandline()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        sys.stdout.flush()
        os._exit(0)
    if os.waitpid(child, 0)[1] != 0:
        raise RuntimeError("horovodrun failed")
    return [json.loads(path.read_text()) for path in sorted(Path().glob(f"{name}-*.json"))]


def elastic():
    Path("available").write_text("node:1\n")
    Path("discover").write_text("#!/bin/sh\ncat available\n")
    Path("discover").chmod(0o700)
    return horovodrun("elastic", "-np", "1", "--host-discovery-script", "./discover", "--network-interfaces", "eth0")


def watch_command_lines(seen):
    while True:
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                seen.add(path.read_text(errors="replace").replace("\0", " "))
        time.sleep(0.05)


def main():
    launch.SSH_ATTEMPTS = 1
    launch.mpi_built(verbose=True), launch.gloo_built(verbose=True)  # cached, for the forks too
    two_hosts = {"num_proc": 2, "hosts": "head:1,node:1", **OPTIONS}
    jobs = {
        "gloo": lambda: horovodrun("gloo", "--gloo", "-np", "2", "-H", "head:1,node:1"),
        "mpi": lambda: horovodrun("mpi", "--mpi", "-np", "2"),
        "elastic": elastic,
        "run gloo": lambda: horovod.run(identify, use_gloo=True, network_interfaces=["eth0"], **two_hosts),
        "run mpi": lambda: horovod.run(identify, use_mpi=True, network_interfaces=["eth0"], **two_hosts),
        "run elastic": lambda: horovod.run(identify, min_num_proc=2, network_interfaces=["eth0"], **two_hosts),
        "run jsrun": run_with_jsrun,
        "no stdin": lambda: run_on_node(config="StdinNull yes"),
        "odd folder": run_in_an_odd_folder,
        "new host key": lambda: run_on_node(known_hosts=""),
        "new host key, strict": lambda: run_on_node(known_hosts="", config="StrictHostKeyChecking yes"),
        "changed host key": run_after_a_change_of_host_key,
    }
    for name, prefix in (word.split("=", 1) for word in sys.argv[1:]):
        jobs[name] = lambda prefix=prefix: run_with_mpi(prefix)

    results, command_lines = {}, set()
    threading.Thread(target=watch_command_lines, args=(command_lines,), daemon=True).start()
    for name, job in jobs.items():
        print(f"=== {name}", flush=True)
        try:
            results[name] = job()
        except Exception:
            traceback.print_exc()
    Path("results.json").write_text(json.dumps({"ranks": results, "command lines": list(command_lines)}))


if __name__ == "__main__":
    main()
