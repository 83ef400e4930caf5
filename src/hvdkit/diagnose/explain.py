"""Turns what a scan found in logs into findings and quoted errors, with the root cause first."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ClusterShell.NodeSet import NodeSet

from hvdkit.diagnose.advice import advice_for
from hvdkit.diagnose.facts import Facts
from hvdkit.diagnose.finding import Finding, rank_ranges
from hvdkit.diagnose.lone_ranks import ran_alone
from hvdkit.diagnose.looks import LOOKS
from hvdkit.diagnose.message import has_usual_exception, whole_message
from hvdkit.diagnose.patterns import Pattern
from hvdkit.diagnose.scan import Occurrences, Scan
from hvdkit.diagnose.table import LONE_RANKS, QUOTED, Row, any_of
from hvdkit.journal import redact
from hvdkit.text import whole_words

_ROLE_ORDER = ["cause", "symptom", "suspect", "crash", "aftermath", "harmless"]
_RANKS_ENDED = ("rank-exit", "killed", "aborted", "shut-down", "peer-lost", "stall")
_RAISED = Row(
    "raised",
    match="",
    role="symptom",
    kind="rank-died",
    cause="A rank failed with this error, the first fatal one in the log.",
    fix="Start from this error: the later ones of other ranks and of the launcher may only follow from it.",
)
_EVIDENCE_WIDTH = 400
_MAX_DETAILS = 6
_ERROR = re.compile(r"(?i)\berror\b|\bfatal\b|undefined (symbol|reference)|\w+(Error|Exception):|×|No space left")
_NOT_AN_ERROR = re.compile(r"-Werror|No module named 'mxnet'|^\[\d+/\d+\]|cuInit|^E0000")
_LINE_WIDTH = 300


@dataclass(frozen=True)
class Quote:
    """An error whose cause the table doesn't know."""

    file: str | None
    line: int
    text: str
    message: str  # with its other lines, and the script's own frame
    ranks: str
    nodes: str


@dataclass(frozen=True)
class Explanation:
    findings: list[Finding]
    first_error: Quote | None  # it comes before the findings; None if one of those is the place to start
    other_errors: list[Quote]
    shows_only_aftermath: bool  # ranks have lost a peer or were stopped, and none has a failure of its own


def explain_text(text: str) -> list[Finding]:
    scan = Scan()
    scan.read(io.BytesIO(text.encode(errors="ignore")))
    return explain(scan).findings


def root_cause(output: str) -> list[Finding]:
    """At most one finding for the output of a failed command.

    It has no line number, since the user has no such file. "A rank died" is left out, since the user knows that.
    """
    faults = [found for found in explain_text(output) if found.severity == "error" and not found.follows]
    return [replace(found, line=None) for found in faults[:1] if found.kind != "rank-died"]


def explain(scan: Scan, facts: Facts | None = None) -> Explanation:
    """Without `facts`, nothing but the logs is looked at."""
    results = scan.results()
    lone = [each for each in results if each.row.id == LONE_RANKS and ran_alone(each)][:1]
    known = [each for each in results if each.row.role in _ROLE_ORDER and each.row.id != LONE_RANKS] + lone
    errors = list(_unknown_errors([each for each in results if not _says_only_that_it_failed(each)], known))
    if not (errors or "built" in scan.seen or any(each.row.role not in ("suspect", "harmless") for each in known)):
        errors = list(_unknown_errors(results, known))[:1]
    if errors and (raised := _that_ended_the_job(errors, known)):
        errors.remove(raised)
        known.append(replace(raised, row=_RAISED))
    ranked = _root_cause_first(known)
    facts = replace(facts or Facts(), log_settings=[_printable(line) for line in scan.settings], seen=scan.seen)
    findings: list[Finding] = []
    for found in ranked:
        follows = bool(findings) and found.row.role in ("symptom", "crash", "aftermath")
        if not (follows and found.row.role != "symptom" and any(each.kind == found.row.kind for each in findings)):
            _add(findings, _finding(found, scan, facts, follows))
    lead = ranked[0] if ranked and ranked[0].row.role in ("cause", "symptom") else None
    if lead:  # what is logged, or comes later, is then noise or a consequence more often than not
        errors = [each for each in errors if each.row.role == "exception" or _may_explain(each, lead)]
    quotes = [_quote(each, scan) for each in errors[:2]]
    leads = bool(errors) and (not lead or (errors[0].row.role != "logged" and _may_explain(errors[0], lead)))
    roles = {each.row.role for each in ranked if each.row.severity == "error"}
    return Explanation(findings, quotes[0] if leads else None, quotes[leads:], roles <= {"aftermath"})


def _add(findings: list[Finding], new: Finding) -> None:
    """Two rows may give the same advice for two lines of one message."""
    last = findings[-1] if findings else None
    if last and (last.cause, last.file, last.line) == (new.cause, new.file, (new.line or 0) - 1):
        fix = dict.fromkeys([*last.fix.splitlines(), *new.fix.splitlines()])
        evidence = dict.fromkeys([*last.evidence.splitlines(), *new.evidence.splitlines()])
        findings[-1] = replace(last, evidence="\n".join(evidence), fix="\n".join(fix))
    else:
        findings.append(new)


def _says_only_that_it_failed(found: Occurrences) -> bool:
    """So does a traceback that is cut off before its exception."""
    is_cut_off = found.row.id == "traceback-of-any-class" and _message(found)[-1].startswith((" ", "File "))
    return is_cut_off or found.row.role == "verdict"


def _unknown_errors(results: list[Occurrences], known: list[Occurrences]) -> Iterator[Occurrences]:
    """The first of each form, unless it is part of a message that is quoted anyway. What was only logged comes last."""
    quoted = {_essence(line) for each in known for line in _message(each)}
    explained = {_essence(_printable(each.text)) for each in known if each.row.role != "harmless"}
    forms = set()
    for found in sorted((each for each in results if each.row.role in QUOTED), key=lambda e: e.row.role == "logged"):
        message = _message(found)
        lines = set(map(_essence, message))
        is_left_to_another_row = found.row.id == "traceback-of-any-class" and has_usual_exception(message)
        if is_left_to_another_row or lines & explained or _essence(_printable(found.text)) in quoted:
            continue
        quoted |= lines
        if found.row.role not in forms:
            forms.add(found.row.role)
            yield found


def _essence(line: str) -> str:
    """The same for each rank's copy of a line."""
    return re.sub(r"[\d\s]+", "", line)[-60:]


def _that_ended_the_job(errors: list[Occurrences], known: list[Occurrences]) -> Occurrences | None:
    """A build's tools, and a script that goes on, print exceptions too."""
    ends = {each.row.id: each for each in known if each.row.id in _RANKS_ENDED}
    raised = next((each for each in errors if each.row.role == "exception" and "building" not in each.open_marks), None)
    if not (raised and ends):
        return None
    # Where the output has no labels, the launcher tells the rank, unless others have failed after it.
    if not raised.ranks and raised.count == 1 and ends.keys() == {"rank-exit"} and len(ends["rank-exit"].ranks) == 1:
        raised.ranks = ends["rank-exit"].ranks
    return raised


def _may_explain(error: Occurrences, lead: Occurrences) -> bool:
    return lead.row.role == "symptom" and error.place < lead.place


def _root_cause_first(known: list[Occurrences]) -> list[Occurrences]:
    crash = min((each.place for each in known if each.row.role == "crash"), default=None)
    outranked = {other for each in known for other in each.row.outranks}

    def sort_key(found: Occurrences) -> tuple[int, bool, tuple[int, int]]:
        # A symptom that appears after a rank has crashed is a consequence of the crash.
        after_crash = found.row.role == "symptom" and crash is not None and found.place > crash
        return _ROLE_ORDER.index("aftermath" if after_crash else found.row.role), found.row.id in outranked, found.place

    return sorted(known, key=sort_key)


def _finding(found: Occurrences, scan: Scan, facts: Facts, follows: bool) -> Finding:
    row = found.row
    message = [_first_line(found)] if row.details or row.role == "harmless" else _message(found)
    details = [whole_words(_printable(line), 0, _EVIDENCE_WIDTH) for line in found.details]
    if len(details) > _MAX_DETAILS:
        details[_MAX_DETAILS:] = [f"... and {len(details) - _MAX_DETAILS} more lines"]
    said = [line.encode() for line in message if not line.startswith("    ")]  # the script's code is no part of it
    advice = advice_for(row, [found.text, *said, *found.details], scan.seen)
    finding = Finding(
        kind=row.kind,
        severity=row.severity,
        evidence="\n".join([*message, *details]),
        cause=advice.cause,
        fix=advice.fix,
        file=found.file,
        line=found.place[1],
        count=found.count,
        ranks=rank_ranges(found.ranks),
        follows=follows,
        nodes=_nodes(found, scan),
    )
    if not row.look or follows or not (looked := LOOKS[row.look](finding, facts)):
        return finding
    # A look quotes the job's script, which is no safer for a terminal than its log.
    seen, cause, *fix = (_printable(text.encode()) for text in (looked.seen, looked.cause, *looked.fix.splitlines()))
    return replace(looked, seen=seen, cause=cause, fix="\n".join(fix))


def _quote(found: Occurrences, scan: Scan) -> Quote:
    message = _message(found)
    text = message[-1] if found.row.id == "traceback-of-any-class" else _first_line(found)
    return Quote(found.file, found.place[1], text, "\n".join(message), rank_ranges(found.ranks), _nodes(found, scan))


def _nodes(found: Occurrences, scan: Scan) -> str:
    if found.ranks and found.ranks <= scan.nodes.keys():
        return str(NodeSet.fromlist(list({scan.nodes[rank] for rank in found.ranks})))
    return found.node if found.count == 1 or len(found.ranks) == 1 else ""


def _message(found: Occurrences) -> list[str]:
    before, after = ([_printable(line, indented=True) for line in lines] for lines in (found.before, found.after))
    lines = whole_message(before, _first_line(found, indented=True), after)
    return lines if lines[1:] else [line.strip() for line in lines]


def _first_line(found: Occurrences, indented: bool = False) -> str:
    """Of a long line, the part around the match."""
    line = _printable(found.text, indented)
    if len(line) > _EVIDENCE_WIDTH:
        match_byte = Pattern(any_of(found.row.match)).find(line.encode()) or 0
        match_start = len(line.encode()[:match_byte].decode(errors="ignore"))
        start = max(0, match_start - _EVIDENCE_WIDTH // 4)
        line = whole_words(line, start, start + _EVIDENCE_WIDTH)
    return line


def _printable(line: bytes, indented: bool = False) -> str:
    text = "".join(filter(str.isprintable, redact(line.decode(errors="ignore")).expandtabs(1)))
    return text.rstrip() if indented else text.strip()


def excerpt(output: str, length: int = 12) -> list[str]:
    """`length` lines from just before the first error, since later errors mostly follow from it; else the last ones."""
    lines = [whole_words(line.rstrip(), 0, _LINE_WIDTH) for line in output.splitlines() if line.strip()]
    for number, line in enumerate(lines):
        if _ERROR.search(line) and not _NOT_AN_ERROR.search(line):
            start = max(0, number - 2)
            return lines[start : start + length]
    return lines[-length:]
