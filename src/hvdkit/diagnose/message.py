"""From one line of a log to the whole message: an exception with the script's own frame, a banner, an error stack."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, takewhile

_MAX_LINES = 10
_HEAD = re.compile(
    r"(?<![\w.])[\w.]*(?:Error|Exception|Interrupt)(?:\(\w+\)| \(see above for traceback\))?(?::|$)"
    r"|terminate called after|what\(\):|Traceback \(most recent"
)
_TRACEBACK = re.compile(r"Traceback \(most recent call last\)")
_CHAINED = re.compile(r"During handling of the above exception|The above exception was the direct cause")
# As Python, IPython and TensorFlow 2's autograph write a frame.
_FRAME = re.compile(r'File "(?P<quoted>[^"]+)", line \d+|(?:^|File |\s)(?P<bare>\S+\.py)(?::\d+,? (?:in )?| in )[\w<]')
_LIBRARY = re.compile(r"(?:site|dist)-packages/|/lib/python\d|^<frozen|__autograph_generated|(?:^|/)horovod/\w+/")
_SAYS_NOTHING = re.compile(
    r"\s*(?:[~^]+$|frame #\d|at [\w.$]+\(|\[\[|Exception raised from|(?:Original )?Traceback \("
    r"|Stack trace|\d+ +(?:succ|deriv)|CUDA kernel errors might|For debugging consider|Compile with `TORCH_USE"
    r"|Hint: If you want|\.\.\.<\d+ lines>)"
)
_DASHES = re.compile(r"-{60,}$")
_ANOTHER_MESSAGE = re.compile(
    r"[-=*]{10,}|\[?\d{4}-\d\d-\d\d[ T]|[IWEF]\d{4} |\[[\w.-]+:\d+\] |\S+:\d+:\d+ \[|[+$] "
    r"|\[?(?:INFO|WARNING|DEBUG)\b|srun:|slurmstepd|mpi(?:run|exec)\b|Primary job|Process \d+ exit|Exception ignored"
    r"|(?i:epoch|step)\b|\S+: line \d+:"
)
_FIELD = re.compile(r"\s*(?!NOTE|WARNING)[A-Z][\w ()-]{1,30}: +\S|\s*(?:-->|\*\*\* )")
_STACK_ENTRY = re.compile(r"(?:^|\s)(?:\w+\(\d+\)\.*|\(unknown\)\(\)): \S")
_OF_A_PROCESS = re.compile(r"\[[\w.-]+:\d+\] (?=Signal: )|(?:\[[\w.-]+:\d+\] )?\*\*\* (?=An error)")
_WHERE_IT_FAILED = re.compile(r"\b(?:host|rank|exitcode) +: ")  # in torchrun's report
_OPENS_A_BLOCK = re.compile(r"CMake Error|:$")


def whole_message(before: Sequence[str], line: str, after: Sequence[str]) -> list[str]:
    """The lines worth quoting, `line` among them. The others are what the same rank wrote before and after it."""
    if "ChildFailedError:" in line:
        first_failure = dropwhile(lambda each: "Root Cause" not in each, after)
        return [line, *[*filter(_WHERE_IT_FAILED.search, first_failure)][:3]]
    start = _start_of_exception(before, line)
    if start is not None:
        lines = [*before, line, *after]
        lines = _without_prefix(lines, start)
        quoted, own = _exception(lines[:start], lines[start:]), lines[len(before)]
        return quoted if own in quoted or _TRACEBACK.match(own) else [*quoted, own]
    if _is_in_a_banner(before):
        opening = [each for each in _up_to_dashes(before[::-1]) if each.strip()][-1:]
        return [*opening, line, *_rest_of_banner(line, _up_to_dashes(after))]
    if "error stack:" in line or _STACK_ENTRY.search(line):
        stack = dict.fromkeys(filter(_STACK_ENTRY.search, after[:20]))
        return [line, *[*stack][-2:]]  # MPICH gives the cause last
    if process := _OF_A_PROCESS.match(line):  # an MPI error's class, or a crash's innermost frames
        return [line, *[each for each in after[:12] if each.startswith(process[0])][:5]]
    if _OPENS_A_BLOCK.search(line.rstrip()):
        return [line, *[each for each in after[:3] if each.strip() and not _ANOTHER_MESSAGE.match(each)][:2]]
    # With no dashes around it, only fields that are indented under the line are surely part of it.
    return [line, *takewhile(lambda each: each[0] == " " and _FIELD.match(each), filter(str.strip, after[:8]))]


def has_usual_exception(lines: Sequence[str]) -> bool:
    return any(_HEAD.search(line) and not _TRACEBACK.search(line) for line in lines if not line.startswith(" "))


def _start_of_exception(before: Sequence[str], line: str) -> int | None:
    """The index of its first line, which is `line` itself unless that only continues a message."""
    if "what():" in line and before and "terminate called" in before[-1]:
        return len(before) - 1
    if _HEAD.search(line):
        return len(before)
    for back, earlier in enumerate(before[:-4:-1], 1):
        if _HEAD.search(earlier) and not _TRACEBACK.search(earlier) and not _ANOTHER_MESSAGE.match(line):
            return len(before) - back
    return None


def _without_prefix(lines: list[str], start: int) -> list[str]:
    """pip, Docker and PyTorch put the same thing before each line, but for its numbers."""
    head = _HEAD.search(lines[start])
    prefix = lines[start][: head.start() if head else 0]
    shape = re.compile(r"\d+".join(map(re.escape, re.split(r"\d+", prefix.removesuffix(" ")))) + "(?: |$)")
    is_shared = any(map(shape.match, [*lines[max(0, start - 1) : start], *lines[start + 1 : start + 2]]))
    if not prefix or len(prefix) > 80 or not is_shared:
        return lines
    return [line[found.end() :] if (found := shape.match(line)) else line for line in lines]


def _exception(before: list[str], lines: list[str]) -> list[str]:
    """The innermost of the script's own frames, and then the message, with those of the exceptions that it led to."""
    frames = [*_frames_above(before)][::-1]
    said: list[str] = []
    may_begin = True  # another exception may still belong to this one
    for at, line in enumerate(lines):
        if _FRAME.search(line) and (at or not _HEAD.match(line)):
            frames.append(_with_source(lines, at))
            may_begin = True
        elif _CHAINED.match(line):
            may_begin = True
        elif at and (_ANOTHER_MESSAGE.match(line) or (_TRACEBACK.match(line) and not may_begin)):
            break
        elif line.strip() and not _SAYS_NOTHING.match(line) and not _is_source(lines, at):
            if _HEAD.match(line) and not may_begin and not line.startswith("nccl"):
                break
            said.append(line)
            may_begin = line.rstrip().endswith(":") or "RayTaskError" in line
    said = list(dict.fromkeys(said))
    if len(said) > _MAX_LINES:
        last = next((line for line in said[: _MAX_LINES - 2 : -1] if _HEAD.match(line.strip())), None)
        said[_MAX_LINES - 1 :] = [last or "..."]
    return [*_own_frame(frames), *said]


def _frames_above(before: list[str]) -> Iterator[list[str]]:
    """Innermost first, back to the traceback's start. Other ranks' lines may lie between them."""
    strangers = 0
    for at in reversed(range(len(before))):
        strangers = 0 if _FRAME.search(before[at]) else strangers + 1
        if strangers > 12 or _HEAD.match(before[at]):
            return
        if not strangers:
            yield _with_source(before, at)


def _with_source(lines: list[str], at: int) -> list[str]:
    return lines[at : at + 1 + (at + 1 < len(lines) and _is_source(lines, at + 1))]


def _is_source(lines: list[str], at: int) -> bool:
    """Whether this is code under a frame, which is indented further than that."""
    for above in reversed(lines[max(0, at - 6) : at]):
        if _FRAME.search(above):
            return not _FRAME.search(lines[at]) and _indentation(lines[at]) > _indentation(above)
        if _indentation(above) < 4:
            break
    return False


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _own_frame(frames: list[list[str]]) -> list[str]:
    """If all are in libraries, the innermost."""
    own = [frame for frame in frames if not _LIBRARY.search("".join(_FRAME.findall(frame[0])[0]))]
    return (own or frames or [[]])[-1]


def _is_in_a_banner(before: Sequence[str]) -> bool:
    """Open MPI puts a line of dashes above and below each of its messages."""
    rules = [at for at, line in enumerate(before) if _DASHES.search(line)]
    return bool(rules) and len(before) - rules[-1] < 25 and (len(rules) % 2 == 1 or rules[-1] == len(before) - 1)


def _up_to_dashes(lines: Sequence[str]) -> list[str]:
    return list(lines[: next((at for at, line in enumerate(lines[:40]) if _DASHES.search(line)), 40)])


def _rest_of_banner(line: str, lines: Sequence[str]) -> list[str]:
    """The rest of the line's sentence, and the fields that name the host, the file or the system's error."""
    written = [each for each in lines if each.strip()]
    sentence = [] if line.rstrip().endswith(".") else written[:1]
    return list(dict.fromkeys([*sentence, *filter(_FIELD.match, written)]))[:_MAX_LINES]
