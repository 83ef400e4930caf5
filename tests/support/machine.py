"""Pieces of a cluster to test against: module systems, stand-in programs, and a PATH with things left out."""

import os
import re
import shlex
import shutil
from pathlib import Path

from support.commands import ROOT, run

# Debian's two packages exclude each other, so .ci/run unpacks the second and names it here.
MODULE_TOOLS = {
    "lmod": ("LMOD_CMD", os.environ.get("HVDKIT_TEST_LMOD", "/usr/share/lmod/lmod/libexec/lmod")),
    "environment-modules": ("MODULES_CMD", os.environ.get("HVDKIT_TEST_MODULECMD", "/usr/lib/modulecmd.tcl")),
}

SUM = """
import sys, tensorflow as tf, horovod.tensorflow as hvd
hvd.init()
sys.stdout.write(f"size={hvd.size()} sum={int(hvd.allreduce(tf.constant(hvd.rank() + 1), op=hvd.Sum))}\\n")
"""


def module_env(tool, *modulepath):
    variable, command = MODULE_TOOLS[tool]
    return {"LMOD_CMD": None, "MODULES_CMD": None, variable: command, "MODULEPATH": ":".join(map(str, modulepath))}


def in_module_shell(tool, shell, script, *modulepath, env=None, runner=run, **options):
    """Run a script in bash or tcsh, with the `module` command of real Lmod or real Environment Modules."""
    command = MODULE_TOOLS[tool][1]
    if shell == "bash":
        words = ["bash", "--norc", "-c", f'module() {{ eval "$({command} bash "$@")"; }}\n{script}']
    else:
        # Each tool's own alias: they quote differently.
        output = f"`{command} tcsh \\!*`" if tool == "lmod" else f'"`{command} tcsh \\!*:q`"'
        words, options["input"] = ["tcsh", "-f"], f"alias module 'eval {output}'\n{script}\n"
    return runner(*words, env={**module_env(tool, *modulepath), **(env or {})}, **options)


def write_module(modulepath, name, *lines):
    path = Path(modulepath, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(["#%Module", *lines, ""]))


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def path_without(folder, pattern):
    """A PATH with all of the system's programs but those that match."""
    folder.mkdir(parents=True)
    for program in Path("/usr/bin").iterdir():
        if not re.fullmatch(pattern, program.name):
            (folder / program.name).symlink_to(program)
    return str(folder)


def stand_in_library(path, source, *options):
    path.parent.mkdir(parents=True, exist_ok=True)
    run("gcc", "-shared", "-fPIC", "-x", "c", "-", "-x", "none", "-o", path, *options, input=source)
    return path


def stand_in_mpi(prefix, version_text, mpiname=None, link=()):
    """A library that only says what it is, for the MPIs that no package registry has."""
    text = ",".join(map(str, version_text.encode()))
    source = f"""
        #include <string.h>
        static const char text[] = {{{text}, 0}};
        int MPI_Get_library_version(char *out, int *length) {{ *length = strlen(strcpy(out, text)); return 0; }}
    """
    stand_in_library(prefix / "lib" / "libmpi.so", source, "-Wl,--no-as-needed", *link)
    write_program(prefix / "bin" / "mpicxx", "echo " + shlex.quote(f"g++ -L{prefix}/lib -lmpi"))
    if mpiname:
        write_program(prefix / "bin" / "mpiname", f"echo {mpiname}")
    return prefix


def stand_in_compiler(path, version):
    names = ("__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__")
    lines = [f"echo '#define {name} {number}'" for name, number in zip(names, version.split("."), strict=True)]
    return write_program(path, "\n".join(lines))


def stand_in_cuda(prefix, release):
    write_program(
        prefix / "bin" / "nvcc", f'[ "$1" != --version ] || echo "Cuda compilation tools, release {release}, V"'
    )
    return prefix


def fresh_clone(folder):
    """A git repository of the working tree as it is now."""
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        run("git", *words, cwd=folder)
    return folder
