"""A probe that crashed or hung is a finding."""

from hvdkit.diagnose.excerpt import excerpt
from hvdkit.diagnose.explain import root_cause
from hvdkit.diagnose.finding import Finding
from hvdkit.process import TIMED_OUT


def ending(exit_code: int) -> str:
    if exit_code == TIMED_OUT:
        return "hung until the time limit"
    return f"crashed with signal {-exit_code}" if exit_code < 0 else f"failed with exit code {exit_code}"


def quoted(output: str) -> str:
    own = "\n".join(line for line in output.splitlines() if "hvdkit probe: " not in line)
    return "\n".join(excerpt(own, 8)) or "(no output)"


def crashed(doing: str, output: str, exit_code: int | None = None) -> list[Finding]:
    fix = "If the machine is only slow, raise --timeout." if exit_code == TIMED_OUT else "Run it by hand to see more."
    cause = f"{doing} {'failed' if exit_code is None else ending(exit_code)}."
    return root_cause(output) or [Finding("probe-failed", "error", quoted(output), cause, fix)]
