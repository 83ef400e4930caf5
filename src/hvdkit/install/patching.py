"""Applies a unified diff like `patch -p1 --fuzz=0`.

A machine may have neither `patch` nor git, and patch-ng refuses a hunk that has only moved.
"""

from pathlib import Path

from unidiff.errors import UnidiffParseError
from unidiff.patch import Hunk, PatchSet


class PatchError(Exception):
    pass


def apply_patch(patch: Path, tree: Path) -> None:
    try:
        changes = PatchSet.from_filename(str(patch), encoding="utf-8", newline="\n")
    except UnidiffParseError as error:
        raise PatchError(f"{patch.name} is not a unified diff: {error}") from error
    for change in changes:
        name = change.source_file if change.target_file == "/dev/null" else change.target_file
        path = tree / name.partition("/")[2]
        lines = [line.decode() for line in path.read_bytes().splitlines(keepends=True)] if path.exists() else []
        shift = 0
        for hunk in change:
            old, new = _sides(hunk)
            expected = hunk.source_start - bool(old) + shift
            places = [at for at in range(len(lines) - len(old) + 1) if lines[at : at + len(old)] == old]
            if not places:
                raise PatchError(f"{patch.name} doesn't apply to {path.relative_to(tree)} at line {hunk.source_start}")
            start = min(places, key=lambda at: abs(at - expected))
            lines[start : start + len(old)] = new
            shift += start - expected + len(new) - len(old)
        if change.target_file == "/dev/null":
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes("".join(lines).encode())


def _sides(hunk: Hunk) -> tuple[list[str], list[str]]:
    sides: dict[str, list[str]] = {"-": [], "+": []}
    touched: list[list[str]] = []
    for line in hunk:
        if line.line_type == "\\":  # "No newline at end of file", said of the line before
            for side in touched:
                side[-1] = side[-1].removesuffix("\n")
            continue
        touched = [side for mark, side in sides.items() if line.line_type in (mark, " ")]
        for side in touched:
            side.append(line.value)
    return sides["-"], sides["+"]
