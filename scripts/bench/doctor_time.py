"""Times `hvdkit doctor` and `horovodrun --check-build` in turns, on one environment. Exits 1 below the target."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from hvdkit.diagnose.doctor.shell import shell_for

TARGET = 20


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=shutil.which("python"), help="the interpreter that has Horovod")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    python = Path(options.python or "python").absolute()
    horovodrun = python.with_name("horovodrun")
    if not horovodrun.exists():
        parser.error(f"there is no {horovodrun}: load a Horovod, or name its interpreter with --python")
    env = shell_for(python, os.environ).env

    def seconds(proof: str, *words: str | Path) -> float:
        start = time.perf_counter()
        done = subprocess.run(words, env=env, capture_output=True, text=True)
        if proof not in done.stdout:
            sys.exit(f"{words[0]} found no extension:\n{done.stdout}{done.stderr}")
        return time.perf_counter() - start

    doctor = ("extension built for", sys.executable, "-m", "hvdkit", "doctor", "--python", python)
    seconds(*doctor)  # compiles hvdkit's bytecode
    rounds = [(seconds("[X]", horovodrun, "--check-build"), seconds(*doctor)) for _ in range(options.rounds)]
    theirs, ours = (statistics.median(times) for times in zip(*rounds, strict=True))
    medians = {"check_build_seconds": round(theirs, 2), "doctor_seconds": round(ours, 2)}
    print(json.dumps({**medians, "rounds": options.rounds, "ratio": round(theirs / ours, 1), "target": TARGET}))
    return int(theirs / ours < TARGET)


if __name__ == "__main__":
    sys.exit(main())
