"""Results as JUnit XML, for CI servers.

ReFrame's own JUnit output has one test case for each job, not for each check, and lacks the comparison with history.
"""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from hvdkit.journal import redact
from hvdkit.results.nodes import NodeStatus
from hvdkit.results.runs import Check, LatestCheck
from hvdkit.results.status import ModuleStatus
from hvdkit.results.verdict import age
from hvdkit.site.model import Site

_NOT_ALLOWED_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_NEVER_VERIFIED = Check(name="verify", result="skip", reason="this build was never verified")
_RESULTS_OF_NODES = {"healthy": "pass", "suspect": "fail", "undecided": "skip"}


def render_report(statuses: list[ModuleStatus], site: Site, nodes: Sequence[NodeStatus] = ()) -> str:
    """For `hvdkit report`: the result that counts for each check, for each module and partition."""
    suites = []
    for status in (status for status in statuses if not status.is_removed):
        stale = status.verdict.with_verdict("stale")
        checks = [_too_old(latest) if latest in stale else latest.check for latest in status.verdict.checks]
        suites.append(suite(status.title, checks or [_NEVER_VERIFIED], status.verdict.last_run))
    return document([*suites, *node_suites(nodes)]).decode()


def _too_old(latest: LatestCheck) -> Check:
    return Check.that_tested_nothing(latest.check.name, f"it last passed {age(latest.time)}")


def document(suites: list[Element]) -> bytes:
    root = Element("testsuites")
    root.extend(suites)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def suite(name: str, checks: list[Check], started: datetime | None = None) -> Element:
    found = Counter(check.verdict for check in checks)
    counts = {"tests": len(checks), "failures": found["fail"], "errors": found["undecided"], "skipped": found["skip"]}
    element = Element("testsuite", {key: str(count) for key, count in counts.items()}, name=name)
    if started:
        element.set("timestamp", f"{started:%Y-%m-%dT%H:%M:%S}")
    for check in checks:
        case = SubElement(element, "testcase", classname=name, name=check.name)
        if check.result == "pass":
            SubElement(case, "system-out").text = _publishable(check.reason)
        else:
            tag = {"fail": "failure", "undecided": "error", "skip": "skipped"}[check.verdict]
            reason = f"undecided: {check.reason}" if check.verdict == "undecided" else check.reason
            outcome = SubElement(case, tag, message=_publishable(reason))
            if check.cause:
                outcome.text = _publishable(f"Cause: {check.cause}\nFix: {check.fix}")
    return element


def failed_suite(name: str, reason: str) -> Element:
    return suite(name, [Check(name="verify", result="fail", reason=reason, undecided=False)])


def node_suites(nodes: Sequence[NodeStatus]) -> list[Element]:
    """One for each partition, with a test case for each node."""
    by_partition: dict[str, list[Check]] = {}
    for node in nodes:
        reason = "; ".join(": ".join(filter(None, each)) for each in node.faults.items()) or node.reason
        outcome = {"result": _RESULTS_OF_NODES[node.state], "undecided": node.state == "undecided"}
        check = Check.model_validate({"name": node.node, "reason": reason, **outcome})
        by_partition.setdefault(node.partition, []).append(check)
    return [suite(f"nodes of {partition}", checks) for partition, checks in by_partition.items()]


def _publishable(text: str) -> str:
    return _NOT_ALLOWED_IN_XML.sub("", redact(text))
