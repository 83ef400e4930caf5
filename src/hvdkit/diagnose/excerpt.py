"""Picks, from a failed program's output, the lines that matter."""

import re

_ERROR = re.compile(r"(?i)\berror\b|\bfatal\b|undefined (symbol|reference)|\w+(Error|Exception):|×|No space left")
_NOISE = re.compile(r"-Werror|No module named 'mxnet'|^\[\d+/\d+\]|cuInit|^E0000")
_WIDTH = 300


def excerpt(output: str, length: int = 12) -> list[str]:
    """From just before the first error, since later ones are mostly its consequences; else the end."""
    lines = [line.rstrip()[:_WIDTH] for line in output.splitlines() if line.strip()]
    first = next((at for at, line in enumerate(lines) if _ERROR.search(line) and not _NOISE.search(line)), None)
    return lines[-length:] if first is None else lines[max(0, first - 2) :][:length]
