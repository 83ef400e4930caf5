"""Horovods for `doctor` to examine: cheap copies of real builds to break, and stand-ins for what can't be had."""

import json
import os
import shutil
import struct
import sys
from pathlib import Path

from elftools.elf.elffile import ELFFile

from hvdkit.diagnose.doctor.examine import examine
from support.commands import AS_ROOT, hvdkit, run
from support.machine import stand_in_library, write_program


def doctor(*words, **options):
    done = hvdkit("doctor", "--json", *words, check=False, **options)
    report = json.loads(done.stdout)
    assert done.returncode == any(finding["severity"] == "error" for finding in report["findings"])
    return report


def faults(report):
    return [(found["severity"], found["kind"]) for found in report["findings"] if found["severity"] != "note"]


class Environment:
    def __init__(self, folder, python):
        run(python, "-m", "venv", "--without-pip", folder)
        self.folder = folder
        self.python = folder / "bin" / "python"
        self.site = next(folder.glob("lib/python3.*/site-packages"))
        self.horovod = self.site / "horovod"

    def env(self, *first_on_path, **variables):
        """As if it were active."""
        path = ":".join(map(str, [self.python.parent, *first_on_path, os.environ["PATH"]]))
        return {**AS_ROOT, "PATH": path, "PYTHONDONTWRITEBYTECODE": "1", **variables}


class Copy(Environment):
    """Its own copy of a build's `horovod`, beside links to the other packages."""

    def __init__(self, folder, build, without=()):
        super().__init__(folder, build.python)
        shared = Path(build.manifest["plan"]["environment"]["site_packages"])
        shutil.copytree(shared / "horovod", self.horovod)
        for entry in shared.iterdir():
            if entry.name != "horovod" and not entry.name.startswith(("__pycache__", *without)):
                (self.site / entry.name).symlink_to(entry)

    def extension(self, package):
        return next((self.horovod / package).glob("mpi_lib*.so"))

    def link_as_pip_would(self, package):
        """With a RUNPATH, which LD_LIBRARY_PATH outranks, in place of the RPATH."""
        with self.extension(package).open("r+b") as file:
            dynamic = next(ELFFile(file).iter_segments("PT_DYNAMIC"))
            index = [tag["d_tag"] for tag in dynamic.iter_tags()].index("DT_RPATH")
            file.seek(dynamic["p_offset"] + 16 * index)
            file.write(struct.pack("<q", 29))

    def doctor(self, *words, path=(), **variables):
        return doctor(*words, env=self.env(*path, **variables))


# Stands in for both torch and Horovod's Python side. $FAULT says how it misbehaves.
_HVD = """
import ctypes, os, sys, time, types
from importlib.machinery import EXTENSION_SUFFIXES
library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "mpi_lib_v2" + EXTENSION_SUFFIXES[0]))
sys.modules[__name__ + ".mpi_ops"] = types.SimpleNamespace(_basics=types.SimpleNamespace(MPI_LIB_CTYPES=library))
fault, Sum = os.environ.get("FAULT"), 1
if fault == "import" or (fault == "remote import" and "RANK" in os.environ): os.abort()
init = lambda: time.sleep(600 * (fault == "init"))
rank, size, mpi_enabled = lambda: int(os.environ["RANK"]), lambda: 2, lambda: True
allreduce = lambda tensor, op: [1.0 if fault == "sum" else 3.0]
"""
_MPI = """
#include <string.h>
int MPI_Get_library_version(char *out, int *length) {{ *length = strlen(strcpy(out, {text})); return 0; }}
int MPI_Query_thread(int *level) {{ *level = {threads}; return 0; }}
int MPI_Init_thread(void) {{ return 0; }}
"""


class StandIn(Environment):
    """Small libraries, linked as the real ones are, that hold only the names which `doctor` looks for."""

    def __init__(self, folder, python=sys.executable, mpi="MPICH Version: 4.2.0", threads=3):
        super().__init__(folder, python)
        self.mpi = folder / "mpi"
        self.mpi_source = _MPI.format(text=json.dumps(mpi), threads=threads)
        self.build_mpi()
        write_program(self.mpi / "bin/mpirun", "echo 'HYDRA build details: Version: 4.2.0'")
        self.two_ranks = write_program(folder / "bin/launch", 'shift 2; RANK=0 "$@" & RANK=1 "$@"; wait $!')
        self.write("torch/__init__.py", "open(__file__ + '.imported', 'w'); tensor = list")
        self.write("torch/version.py", "__version__ = '2.6.0'\ncuda = '12.4'\n")
        self.write("torch-2.6.0.dist-info/METADATA", "")
        self.write("horovod/__init__.py", "")
        self.write("horovod/torch/__init__.py", _HVD)
        self.write("horovod/metadata.json", '{"pytorch": "2.6.0"}')
        suffix = run(self.python, "-c", "import _imp; print(_imp.extension_suffixes()[0])").stdout.strip()
        self.extension = self.horovod / "torch" / f"mpi_lib_v2{suffix}"

    def write(self, name, text):
        (self.site / name).parent.mkdir(parents=True, exist_ok=True)
        (self.site / name).write_text(text)

    def build_mpi(self, *link):
        stand_in_library(self.mpi / "lib/libmpi.so.12", self.mpi_source, "-Wl,-soname,libmpi.so.12", *link)

    def build(self, source="", *link):
        source += "\nint MPI_Init_thread(void); _Bool horovod_mpi_built(void) { return !MPI_Init_thread(); }"
        link = ["-Wl,--no-as-needed", self.mpi / "lib/libmpi.so.12", f"-Wl,-rpath,{self.mpi}/lib", *link]
        stand_in_library(self.extension, source, *link)
        return self

    def findings(self, *launcher, timeout=60, **variables):
        """In this process, which is several times quicker than the command."""
        env = {name: str(value) for name, value in self.env(self.mpi / "bin", **variables).items()}
        return examine(self.python, env, list(map(str, launcher)), timeout).findings

    def only(self, *launcher, **options):
        """The one error or warning."""
        (finding,) = (found for found in self.findings(*launcher, **options) if found.severity != "note")
        return finding


NCCL_SYMBOL = "void _ZN7horovod6common11NCCLContext8ShutDownEv(void) {}"


def gpu_code(ptx_version=8):
    """Machine code for sm_80 and PTX for compute_86, with nvcc's headers and no payload."""
    pieces = struct.pack("<H2xIQ10xHI", 2, 32, 0, 1, 80) + struct.pack("<H2xIQ10xHI", 1, 32, 0, ptx_version, 86)
    data = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(pieces)) + pieces
    return f'__attribute__((section(".nv_fatbin"))) const unsigned char code[] = {{{",".join(map(str, data))}}};'


def stand_in_nccl(folder, version):
    source = f'const char banner[] = "NCCL version {version}+cuda12.4";'
    source += 'const char *interfaces[] = {"ncclNetPlugin_v6", "ncclNetPlugin_v8"};'
    return stand_in_library(folder / "libnccl.so.2", source, "-Wl,-soname,libnccl.so.2")


def stand_in_nccl_plugin(library, *options, interface=8):
    return stand_in_library(library, f"char ncclNetPlugin_v{interface}[8];", *options)
