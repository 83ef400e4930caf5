"""The values that scontrol and sacct print alike."""

import re

from hvdkit.site.schedulers.job_record import State, size_mib

_STATES: dict[State, str] = {
    "pending": "PENDING CONFIGURING REQUEUE_FED REQUEUE_HOLD RESV_DEL_HOLD SPECIAL_EXIT",
    "running": "RUNNING RESIZING SIGNALING",
    "suspended": "SUSPENDED STOPPED",
    "ending": "COMPLETING STAGE_OUT",
    "completed": "COMPLETED",
    "not-started": "BOOT_FAIL LAUNCH_FAILED",
    "cancelled": "CANCELLED REVOKED",
    "time-limit": "TIMEOUT DEADLINE",
    "out-of-memory": "OUT_OF_MEMORY",
    "node-failure": "NODE_FAIL",
    "preempted": "PREEMPTED",
    "requeued": "REQUEUED",
}


def state_of(text: str) -> State:
    word = text.partition(" ")[0]
    return next((state for state, words in _STATES.items() if word in words.split()), "failed")


def if_known(text: str | None) -> str | None:
    return None if text in (None, "", "Unknown", "None", "None assigned", "N/A", "(null)") else text


def exit_code_and_signal(text: str) -> tuple[int | None, int | None]:
    numbers = re.fullmatch(r"(\d+):(\d+)", text)
    return (int(numbers[1]), int(numbers[2]) or None) if numbers else (None, None)


def memory_in(resources: str) -> int | None:
    """From a list such as cpu=2,mem=2000M,node=2."""
    memory = re.search(r"(?:^|,)mem=([^,]+)", resources)
    return size_mib(memory[1]) if memory else None
