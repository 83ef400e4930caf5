"""Runs test/parallel, on two ranks, and test/single of a checkout of Horovod, with the `python` on PATH.

Exits with 1 if a test fails that expected.yml doesn't list, or one that it lists doesn't fail.
"""

import argparse
import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from fnmatch import fnmatchcase
from pathlib import Path

import yaml

HERE = Path(__file__).parent
EXPECTED = yaml.safe_load((HERE / "expected.yml").read_text())
ONLY_LOOPBACK = runpy.run_path(str(HERE.parents[1] / "tests/support/isolation.py"))["ONLY_LOOPBACK"]
# Process ids repeat between namespaces, and Open MPI names its shared memory and its folder after them.
OWN_SCRATCH = ["sh", "-c", 'mount -t tmpfs none /dev/shm && TMPDIR=/dev/shm exec "$@"', "sh"]
COLUMNS = ("passed", "skipped", "expected", "unexpected")

Outcomes = dict[str, tuple[str, str]]  # by test: passed, skipped or failed, and why


def run_file(file: Path, work: Path, options: argparse.Namespace) -> Outcomes:
    name = f"{file.parent.name}/{file.name}"
    folder = work / name.removesuffix(".py")
    folder.mkdir(parents=True)
    (folder / "ray_bootstrap_config.yaml").write_text("{}")  # or Ray asks the clouds' metadata addresses
    env = os.environ | {
        "OUTCOMES": str(folder),
        "LEFT_OUT": " ".join(EXPECTED["left out"]),
        "HOME": str(folder),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")])),
        "RAY_USAGE_STATS_ENABLED": "0",
        "TF_USE_LEGACY_KERAS": str(int(name in EXPECTED["with Keras 2"])),
    }
    launcher = ["horovodrun", "-np", "2", "--gloo" if options.gloo else "--mpi"] if "parallel/" in name else []
    pytest = ["python", "-m", "pytest", "-v", "-p", "record_outcomes", "-p", "no:cacheprovider", "-k", options.k]
    limit = ["timeout", "-k", "9", str(options.timeout)]
    command = [*ONLY_LOOPBACK, *OWN_SCRATCH, *limit, *launcher, *pytest, file.name]
    with (folder / "log").open("w") as log:
        done = subprocess.run(command, cwd=file.parent, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    outcomes = read_outcomes(folder)
    # pytest exits with 5 if it is left with no test, and horovodrun with 1 if a rank does.
    had_nothing_to_run = any(folder.glob("*.jsonl")) and outcomes.keys() <= {"(import)"}
    if done.returncode and not had_nothing_to_run and all(outcome != "failed" for outcome, _ in outcomes.values()):
        outcomes["(exit)"] = ("failed", f"exit code {done.returncode}")
    return outcomes


def read_outcomes(folder: Path) -> Outcomes:
    """A test has passed only if all of it, with every subtest, has passed on every rank."""
    seen: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for file in folder.glob("*.jsonl"):
        for test, outcome, why in map(json.loads, file.read_text().splitlines()):
            seen[test].append((outcome, why))
    outcomes = {}
    for test, events in seen.items():
        counts = Counter(outcome for outcome, _ in events)
        if counts["ended"] < counts["collected"]:
            events.append(("failed", "didn't end: this test or an earlier one crashed or hung"))
        worst = (event for kind in ("failed", "skipped") for event in events if event[0] == kind)
        outcomes[test] = next(worst, ("passed", ""))
    return outcomes


def judge(name: str, outcomes: Outcomes, patterns: list[str]) -> tuple[Counter[str], list[str]]:
    counts: Counter[str] = Counter()
    surprises = []
    for test, (outcome, why) in outcomes.items():
        short = f"{name}::{test.rpartition('::')[2]}"
        is_listed = any(fnmatchcase(short, pattern) for pattern in patterns)
        if outcome == "failed" and is_listed:
            counts["expected"] += 1
        elif outcome == "failed" or (outcome == "passed" and is_listed):
            counts["unexpected"] += 1
            surprises.append(f"{short} {outcome}: {' '.join(why.split())[:200] or 'take it off the list'}")
        else:
            counts[outcome] += 1
    return counts, surprises


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/horovod-tests", description=__doc__)
    parser.add_argument("checkout", type=Path, help="of Horovod's tag v0.28.1")
    parser.add_argument("files", nargs="*", help="such as parallel/test_torch.py (default: all)")
    parser.add_argument("-k", default="", help="chooses tests, as for pytest")
    parser.add_argument("--gloo", action="store_true", help="in place of MPI")
    parser.add_argument("--timeout", type=int, default=1800, help="seconds for each file (default: 1800)")
    options = parser.parse_intermixed_args()
    tests = options.checkout / "test"
    found = [f"{kind}/{path.name}" for kind in ("parallel", "single") for path in tests.glob(f"{kind}/test_*.py")]
    if not found or (set(options.files) - set(found)):
        parser.error(f"{tests} has no {', '.join(sorted(set(options.files) - set(found))) or 'tests of Horovod'}")
    if subprocess.run("python -c 'import horovod, mock, parameterized, _pytest.subtests'", shell=True).returncode:
        parser.error("`python` needs Horovod, and: pip install 'pytest>=9' mock parameterized")

    work = Path(tempfile.mkdtemp(prefix="horovod-tests-"))
    copy = shutil.copytree(tests, work / "test")  # away from the checkout's own `horovod`, and free to write in
    patterns = [pattern for group in EXPECTED["failures"] for pattern in group["tests"]]
    total: Counter[str] = Counter()
    print(f"Logs are in {work}\n{'':50}", *(f"{column:>10}" for column in COLUMNS), flush=True)
    for name in options.files or sorted(set(found) - set(EXPECTED["left out"])):
        counts, surprises = judge(name, run_file(copy / name, work, options), patterns)
        total += counts
        print(f"{name:50}", *(f"{counts[column]:10}" for column in COLUMNS))
        print("".join(f"    {line}\n" for line in surprises), end="", flush=True)
    print(f"{'all':50}", *(f"{total[column]:10}" for column in COLUMNS))
    sys.exit(bool(total["unexpected"]))


if __name__ == "__main__":
    main()
