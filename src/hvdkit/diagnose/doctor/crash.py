"""Turns a probe that crashed or hung into a finding."""

from hvdkit.diagnose.explain import excerpt, root_cause
from hvdkit.diagnose.finding import Finding
from hvdkit.process import TIMED_OUT


def describe_exit(exit_code: int) -> str:
    if exit_code == TIMED_OUT:
        return "hung until the time limit"
    return f"crashed with signal {-exit_code}" if exit_code < 0 else f"failed with exit code {exit_code}"


def quote_output(output: str) -> str:
    without_stage_lines = "\n".join(line for line in output.splitlines() if "hvdkit probe: " not in line)
    return "\n".join(excerpt(without_stage_lines, 8)) or "(no output)"


def crash_findings(doing: str, output: str, exit_code: int | None = None) -> list[Finding]:
    """The known failure in the probe's output, or else a finding that only says how the probe ended."""
    fix = "If the machine is only slow, raise --timeout." if exit_code == TIMED_OUT else "Run it by hand to see more."
    cause = f"{doing} {'failed' if exit_code is None else describe_exit(exit_code)}."
    return root_cause(output) or [Finding("probe-failed", "error", quote_output(output), cause, fix)]
