"""From logs to findings, root cause first."""

from hvdkit.diagnose.finding import Finding


def explain_text(text: str) -> list[Finding]:
    return []
