"""Runs the rows of tests/matrix.yml, and puts what each build really held into the table in docs/support.md."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import yaml

from hvdkit.publish.manifest import read_manifest
from hvdkit.resources import ROOT

PAGE = ROOT / "docs" / "support.md"
TABLE = re.compile(r"(?m)(^\| Row \|.*\n\|[-|]+\n)((?:\|.*\n)*)")
SITE = '[mpi.openmpi]\n[mpi.packaged-openmpi]\npackaged = "openmpi"\n'
EMULATE = ROOT / "scripts" / "emulate-aarch64"
# QEMU lacks the system call with which Open MPI copies between processes.
EMULATED_SITE = 'mpi.openmpi.env.OMPI_MCA_btl_vader_single_copy_mechanism = "none"\nverify.variables.sweep_kib = 1024\n'


def hvdkit(python: list[str | Path], *words: str | Path) -> dict[str, Any]:
    done = subprocess.run([*python, "-m", "hvdkit", *words, "--json"], stdout=subprocess.PIPE, check=False)
    result: dict[str, Any] = json.loads(done.stdout)
    return result


def versions(manifest_file: Path) -> list[str]:
    plan = read_manifest(manifest_file).plan
    cmake = re.search(r"cmake version (\S+)", (manifest_file.parent / "install.log").read_text())
    gpu = [f"CUDA {plan.cuda.version}" if plan.cuda else "", f"NCCL {plan.nccl.version}" if plan.nccl else ""]
    return [
        plan.environment.python_version,
        *(plan.environment.frameworks.get(name, "") for name in ("tensorflow", "pytorch")),
        plan.compiler.version,
        cmake[1] if cmake else "",
        plan.mpi.title + (", Gloo" if plan.environment.gloo else ""),
        ", ".join(filter(None, gpu)),
    ]


def run_row(name: str, row: dict[str, Any], folder: Path) -> list[str]:
    (folder / "site.toml").write_text(SITE)
    (folder / f"{name}.yml").write_text(yaml.safe_dump({"dependencies": row.get("dependencies")}))
    where: list[str | Path] = ["--prefix", folder / "prefix", "--site", folder / "site.toml"]
    python: list[str | Path] = [sys.executable]
    what = [row.get("stack") or folder / f"{name}.yml"]
    if packages := row.get("on_aarch64"):
        subprocess.run([EMULATE, "set-up", folder / "aarch64", *packages], check=True)
        python = [EMULATE, "run", folder / "aarch64", "env", "HVDKIT_TOOL_COPY=off", "python"]  # the copy takes minutes
        what = ["--python", folder / "aarch64/env/bin/python"]
        (folder / "site.toml").write_text(EMULATED_SITE)
    installed = hvdkit(python, "install", *what, *row["options"].split(), *where)
    if "error" in installed:
        return [name, *[""] * 7, "**failed** to install"]
    verified = hvdkit(python, "verify", *where)
    checks = verified.get("checks", [])
    failed = [check["name"] for check in checks if check["result"] == "fail"] or ([] if checks else ["verify"])
    if not verified.get("passed"):
        print(json.dumps(verified, indent=1), file=sys.stderr)
    for tests in row.get("tests", []):
        env = os.environ | {"HVDKIT_TEST_ACTIVATE": installed["activate"]}
        if subprocess.run(
            [sys.executable, "-m", "pytest", "-q", f"tests/horovod/{tests}"], env=env, check=False
        ).returncode:
            failed.append(tests)
    cells = versions(Path(installed["manifest"]))
    outcome = "compiled and loaded; verified on CPUs" if cells[-1] else "verified"
    outcome += " under emulation" if packages else ""
    return [name, *cells, f"**failed**: {', '.join(failed)}" if failed else outcome]


def put_in_table(cells: list[str], order: list[str]) -> None:
    def updated(table: re.Match[str]) -> str:
        lines = {line.split("|")[1].strip(): line for line in table[2].splitlines(keepends=True)}
        lines[cells[0]] = f"| {' | '.join(cells)} |\n"
        return table[1] + "".join(lines[name] for name in order if name in lines)

    PAGE.write_text(TABLE.sub(updated, PAGE.read_text()))


def main() -> int:
    rows = yaml.safe_load((ROOT / "tests" / "matrix.yml").read_text())
    if unknown := set(sys.argv[1:]) - rows.keys():
        sys.exit(f"No row is called {', '.join(unknown)}; known: {', '.join(rows)}")
    os.environ.setdefault("HVDKIT_BENCHMARKS", "none")
    status = 0
    for name in sys.argv[1:] or rows:
        with tempfile.TemporaryDirectory(prefix="matrix-") as folder:
            cells = run_row(name, rows[name], Path(folder))
        put_in_table(cells, list(rows))
        print(" | ".join(cells), flush=True)
        status |= "failed" in cells[-1]
    return status


if __name__ == "__main__":
    sys.exit(main())
