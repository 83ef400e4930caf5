"""The series as files: `patches/` and `added/` in the recipe's folder."""

import re
from dataclasses import dataclass
from pathlib import Path

from hvdkit.plan.recipe import added_files, patches

PURPOSES = ("compatibility", "compile time", "porting", "correctness", "security", "feature", "speed")
_HEADER = re.compile(r"\S.*\n\n\S(?s:.*)\n\nApplies to: \S.*\nPurpose: (.*)\n")
_HUNK_POSITION = re.compile(rb"(?m)^@@ .*")


class SeriesError(Exception):
    pass


@dataclass(frozen=True)
class Series:
    patches: dict[str, bytes]  # in order, by names such as core/gloo
    added: dict[str, bytes]  # by place in the archive

    def files(self) -> dict[str, bytes]:
        return {
            **{f"added/{place}": content for place, content in self.added.items()},
            **{f"patches/{name}.patch": content for name, content in self.patches.items()},
            "patches/series": "".join(f"{name}.patch\n" for name in self.patches).encode(),
        }

    def with_positions_of(self, earlier: "Series") -> "Series":
        """A patch whose hunks have only moved stays as it was, so that branches which change others still merge."""
        unmoved = {
            name: old
            for name, old in earlier.patches.items()
            if _HUNK_POSITION.sub(b"", old) == _HUNK_POSITION.sub(b"", self.patches.get(name, b""))
        }
        return Series(self.patches | unmoved, self.added)


def read_series(recipe: Path) -> Series:
    return Series(
        {name.removesuffix(".patch"): path.read_bytes() for name, path in patches(recipe).items()},
        {str(place): path.read_bytes() for place, path in added_files(recipe).items()},
    )


def write_series(series: Series, recipe: Path) -> list[str]:
    """Returns a line for each file that it wrote or removed."""
    before, after = read_series(recipe).files(), series.files()
    changes = []
    for name in sorted(before.keys() | after.keys()):
        if name not in after:
            (recipe / name).unlink()
            changes.append(f"removed {name}")
        elif after[name] != before.get(name):
            (recipe / name).parent.mkdir(parents=True, exist_ok=True)
            (recipe / name).write_bytes(after[name])
            changes.append(f"wrote {name}")
    return changes


def is_header(text: str) -> bool:
    match = _HEADER.fullmatch(text)
    return bool(match and match[1] in PURPOSES)


def check_header(header: str, owner: str) -> None:
    if not is_header(header):
        raise SeriesError(
            f"{owner} lacks a patch's header: a subject, a paragraph that says why, an empty line, and then\n"
            f"  Applies to: the versions that need it\n  Purpose: one of {', '.join(PURPOSES)}"
        )
