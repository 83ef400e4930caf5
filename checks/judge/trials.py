"""Whether the settings that the search chose really beat Horovod's defaults."""

import json
from pathlib import Path
from statistics import median
from typing import Any

from ..programs.search import FEWEST_ROUNDS, MIN_SPEEDUP, images_per_second
from .claims import Broken
from .launch import TIMED_OUT, Launch

TOO_SHORT = "the time budget ran out before the best settings were compared twice with the defaults; give it more time"


def trial(launch: Launch) -> dict[str, Any]:
    options = launch.options
    found = {"role": options["role"], "settings": options["environment"]}
    try:
        reports = launch.completed()
    except Broken as why:
        return found | {"speed": None, "trouble": str(why)}
    return found | {"speed": images_per_second(reports, options["batch"]), "trouble": None}


def read_search(folder: Path) -> dict[str, Any]:
    launches = [Launch.read(path) for path in sorted(folder.glob("trial-*"))]
    trials = [trial(launch) for launch in launches]
    if trials and trials[0]["trouble"]:
        late = "; give it more time" if launches[0].exit_code == TIMED_OUT else ""
        raise Broken(f"the first launch failed: {trials[0]['trouble']}{late}")
    if not (folder / "best.json").exists():
        raise Broken(f"the search didn't finish: {Launch.read(folder).failure_reason()}")
    return outcome(trials, json.loads((folder / "best.json").read_text()))


def outcome(trials: list[dict[str, Any]], best: dict[str, str]) -> dict[str, Any]:
    """Judged by the confirming runs alone: every run with the best settings must beat every run with the defaults."""
    confirming = [each for each in trials if each["role"] != "search"]
    if failed := next((each for each in confirming if each["trouble"]), None):
        raise Broken(f"a run with the role '{failed['role']}' failed: {failed['trouble']}")
    roles = ("defaults", "tuned", "unconnected")
    speeds = {role: [each["speed"] for each in confirming if each["role"] == role] for role in roles}
    found = {"settings": best, "trials": trials, **speeds, "speedup": None, "of_limit": None, "confirmed": False}
    defaults, tuned, unconnected = speeds.values()
    if not best:
        return found | {"reason": "nothing that was tried is faster than Horovod's defaults"}
    if min(len(defaults), len(tuned)) < FEWEST_ROUNDS:
        raise Broken(TOO_SHORT)
    speedup = median(tuned) / median(defaults)
    confirmed = speedup >= MIN_SPEEDUP and min(tuned) > max(defaults)
    reason = f"{speedup:.2f} times the speed of Horovod's defaults in {len(tuned)} alternating rounds"
    return found | {
        "speedup": speedup,
        "of_limit": median(tuned) / median(unconnected) if unconnected else None,
        "confirmed": confirmed,
        "reason": reason if confirmed else f"no clear gain: {reason}",
    }
