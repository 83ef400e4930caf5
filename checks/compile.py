"""Horovod still compiles against the site's modules as they are today. This is the only check that needs hvdkit."""

import re
from pathlib import Path
from typing import Any

import reframe as rfm
import reframe.core.runtime as runtime
import reframe.utility.sanity as sn
from reframe.core.builtins import run_after, run_before, sanity_function, variable

from .programs.evidence import shortened

CLEAN_UP = """clean_up() {
    cp prefix/builds/*/install.log . 2>/dev/null || true
    for lock in prefix/builds/*/spack.lock; do  # or Spack's store would gain a Horovod every night
        [ ! -f "$lock" ] || spack --env-dir "${lock%/*}" uninstall --yes-to-all py-horovod || true
    done
    rm -rf prefix/builds
}"""


@rfm.simple_test
class HorovodCompile(rfm.CompileOnlyRegressionTest):
    descr = "Compiling Horovod"
    #: The command that builds the module, such as `hvdkit install tensorflow --site site.toml --mpi openmpi`.
    install = variable(str, value="")
    verdicts = variable(list, value=[], loggable=True)

    valid_systems = ["*"]
    valid_prog_environs = ["+horovod"]
    sourcesdir = None
    build_system: Any = "CustomBuild"
    build_time_limit = "1h"
    build_locally = True  # not in a job: the build may download packages, which compute nodes often can't
    tags = {"horovod", "compile"}

    @run_after("init")
    def select_one_partition_and_environment(self) -> None:
        combinations = runtime.valid_sysenv_comb(self.valid_systems, self.valid_prog_environs).items()
        for partition, environs in [pair for pair in combinations if pair[1]][:1]:
            self.valid_systems, self.valid_prog_environs = [partition.fullname], [environs[0].name]

    @run_before("compile")
    def install_into_the_stage_folder(self) -> None:
        if not self.install:
            reason = (
                "compiling takes minutes, so it runs only on request, for a module built from a stack: "
                "`--require compile` (in ReFrame, `-S install='hvdkit install ...'`)"
            )
            self.verdicts = [{"name": "compile", "result": "skip", "reason": reason}]
            self.skip(reason)
        self.build_system.commands = [
            # `hvdkit install` itself checks what it built, so only its log is kept.
            CLEAN_UP,
            "trap clean_up EXIT",
            "export HVDKIT_BENCHMARKS=none HVDKIT_HIERARCHY=off HVDKIT_TOOL_COPY=off",
            f'{self.install} --prefix "$PWD/prefix" --no-wheel-cache --json >install.json || true',
        ]

    @sanity_function
    def built_and_audited(self) -> Any:
        stderr = Path(self.build_job.stderr).read_text(errors="replace")
        built = sn.evaluate(sn.count(sn.findall(r'"built": true', "install.json")))
        error = re.search(r"(?ms)^error: (.*?)(?:^Full log|\Z)", stderr)
        message = error[1] if error else " ".join(stderr.splitlines()[-6:])
        why = shortened(" ".join(message.split()), 900)
        reason = "Horovod compiled from scratch and loads" if built else f"Horovod no longer builds: {why}"
        self.verdicts = [
            {"name": "compile", "result": "pass" if built else "fail", "reason": reason, "broken": not built}
        ]
        return sn.assert_true(built, msg=reason.replace("{", "{{").replace("}", "}}"))
