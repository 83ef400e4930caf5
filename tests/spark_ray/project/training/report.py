import os
from dataclasses import dataclass
from pathlib import Path

EDITION = 1


@dataclass
class Report:
    text: str
    edition: int = 0
    sees_the_project: bool = True
    pid: int = 0


def extend(report):
    from .nets import sizes

    word = Path(__file__).with_name("word.txt").read_text().strip()
    sees = bool(os.listdir(os.environ["PROJECT"]))
    return Report(f"{report.text} {word} {sizes.hidden()}", EDITION, sees, os.getpid())
