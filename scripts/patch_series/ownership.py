"""Which patch adds or removes each line of a file. A change to a patch's lines goes into that patch."""

import io
import itertools
from collections.abc import Collection
from dataclasses import dataclass

from patch_series.series import SeriesError


@dataclass
class Line:
    text: bytes
    added_by: str | None = None  # None for a line of the archive
    removed_by: str | None = None


class OwnedFile:
    """All lines of the archive's file, removed or not, and those that patches add."""

    def __init__(self, path: str, content: bytes) -> None:
        self.path = path
        self.lines = [Line(text) for text in split_lines(content)]

    def patches(self) -> set[str]:
        return {name for line in self.lines for name in (line.added_by, line.removed_by) if name}

    def content(self, applied: Collection[str]) -> bytes:
        present = (line for line in self.lines if not line.added_by or line.added_by in applied)
        return b"".join(line.text for line in present if line.removed_by not in applied)

    def change(self, diff: list[bytes], patch: str | None) -> set[str]:
        """Takes in a diff with the whole file as context. Returns the patches that got a part of it."""
        places = [at for at, line in enumerate(self.lines) if not line.removed_by] + [len(self.lines)]
        runs, seen = [], 0
        for is_context, group in itertools.groupby(diff, lambda line: line.startswith(b" ")):
            lines = list(group)
            new = [line[1:] for line in lines if line.startswith(b"+")]
            start, seen = seen, seen + len(lines) - len(new)
            if not is_context:
                first, end = places[start - 1] + 1 if start else 0, places[seen]
                runs.append((first, end, new, self._owner(first, end, patch, start + 1)))
        for first, end, new, owner in reversed(runs):
            kept = [Line(old.text, None, old.removed_by or owner) for old in self.lines[first:end] if not old.added_by]
            self.lines[first:end] = kept + [Line(text, owner) for text in new]
        return {owner for *_, owner in runs}

    def _owner(self, first: int, end: int, named: str | None, number: int) -> str:
        """Whose lines it rewrites; or else the patch that the commit names; or else whose lines it adjoins."""
        rewritten = [line.added_by for line in self.lines[first:end] if line.added_by]
        if rewritten and named not in rewritten:
            return max(rewritten, key=rewritten.count)
        around = self.lines[max(first - 1, 0) : end + 1]
        adjoining = {name for line in around for name in (line.added_by, line.removed_by) if name}
        if not named and len(adjoining) != 1:
            raise SeriesError(
                f"which patch is the change at {self.path}:{number} for? End the commit's message with a line "
                f"`Patch: TOPIC/NAME`. That file is changed by: {', '.join(sorted(self.patches())) or 'none yet'}."
            )
        return named or adjoining.pop()


def split_lines(content: bytes) -> list[bytes]:
    """As git does, only at line feeds."""
    return io.BytesIO(content).readlines()
