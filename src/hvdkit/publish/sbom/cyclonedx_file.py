"""Writes the parts of a build, and what the patches do to its Horovod, as CycloneDX."""

import re
from pathlib import Path

from cyclonedx.contrib.license.factories import LicenseFactory
from cyclonedx.model import HashAlgorithm, HashType, Property, XsUri
from cyclonedx.model.bom import Bom, BomMetaData
from cyclonedx.model.component import (
    Component,
    ComponentScope,
    ComponentType,
    Diff,
    Patch,
    PatchClassification,
    Pedigree,
)
from cyclonedx.model.impact_analysis import ImpactAnalysisState
from cyclonedx.model.issue import IssueClassification, IssueType
from cyclonedx.model.license import License
from cyclonedx.model.tool import ToolRepository
from cyclonedx.model.vulnerability import BomTarget, Vulnerability, VulnerabilityAnalysis
from cyclonedx.output.json import JsonV1Dot6
from packageurl import PackageURL

from hvdkit.plan.recipe import patches, recipe
from hvdkit.publish.manifest import Manifest
from hvdkit.publish.sbom.part import Part

_PURPOSES = {  # a patch with any other purpose fixes a defect
    "security": IssueClassification.SECURITY,
    **dict.fromkeys(["feature", "speed", "compile time"], IssueClassification.ENHANCEMENT),
}


def render_sbom(manifest: Manifest, parts: list[Part]) -> str:
    build = Component(type=ComponentType.APPLICATION, name=manifest.module, version=manifest.build, bom_ref="build")
    tool = Component(type=ComponentType.APPLICATION, name="hvdkit", version=manifest.hvdkit)
    components = {(part.kind, part.path, part.name): _component(part) for part in parts}
    bom = Bom(
        metadata=BomMetaData(component=build, timestamp=manifest.created, tools=ToolRepository(components=[tool]))
    )
    by_name = {(kind, name): component for (kind, _, name), component in components.items()}
    horovod = by_name["python", "horovod"]
    horovod.pedigree = _pedigree()
    bom.vulnerabilities.update(_resolved_vulnerabilities(horovod, by_name.get(("bundled", "gloo"))))
    bom.components.update(components.values())

    bom.register_dependency(build, [each for each in components.values() if each.scope != ComponentScope.EXCLUDED])
    bom.register_dependency(horovod, [each for key, each in components.items() if key[0] in ("bundled", "library")])
    for part in parts:
        needed = [by_name[part.kind, name] for name in part.requires if (part.kind, name) in by_name]
        bom.register_dependency(components[part.kind, part.path, part.name], needed)
    return JsonV1Dot6(bom).output_as_string(indent=1) + "\n"


def _component(part: Part) -> Component:
    properties = [("kind", part.kind), ("path", part.path), *(("other-name", name) for name in part.other_names)]
    return Component(
        type=ComponentType.LIBRARY,
        bom_ref=f"{part.kind}:{part.path if part.kind == 'library' else part.name}",
        name=part.name,
        version=part.version or None,
        purl=part.purl,
        scope=ComponentScope.EXCLUDED if part.kind == "toolchain" else ComponentScope.REQUIRED,
        licenses=_licenses(part.licenses),
        hashes=_hashes(part.sha256),
        properties=[Property(name=f"hvdkit:{name}", value=str(value)) for name, value in properties if value],
    )


def _licenses(texts: list[str]) -> list[License]:
    """CycloneDX allows an SPDX expression only as a component's sole licence."""
    factory = LicenseFactory()
    return [factory.make_from_string(text) if len(texts) == 1 else factory.make_with_name(text) for text in texts]


def _hashes(sha256: str) -> list[HashType]:
    return [HashType(alg=HashAlgorithm.SHA_256, content=sha256)] if sha256 else []


def _pedigree() -> Pedigree:
    upstream = Component(
        type=ComponentType.LIBRARY,
        bom_ref="upstream:horovod",
        name="horovod",
        version=recipe().version,
        purl=PackageURL("pypi", None, "horovod", recipe().version),
        hashes=_hashes(recipe().sha256),
    )
    return Pedigree(ancestors=[upstream], patches=[_patch(name, path) for name, path in patches().items()])


def _patch(name: str, path: Path) -> Patch:
    description = _description(path)
    purpose = description.rpartition("Purpose:")[2].strip()
    issue_type, title = _PURPOSES.get(purpose, IssueClassification.DEFECT), description.partition("\n")[0]
    vulnerabilities = [IssueType(type=issue_type, id=hole, name=title) for hole in _resolved_by(path)]
    return Patch(
        type=PatchClassification.UNOFFICIAL,
        diff=Diff(url=XsUri(f"recipes/horovod/patches/{name}")),
        resolves=vulnerabilities or [IssueType(type=issue_type, name=title)],
    )


def _resolved_vulnerabilities(horovod: Component, gloo: Component | None) -> list[Vulnerability]:
    return [
        Vulnerability(
            bom_ref=hole,
            id=hole,
            analysis=VulnerabilityAnalysis(
                state=ImpactAnalysisState.RESOLVED_WITH_PEDIGREE, detail=f"Resolved by {name}"
            ),
            affects=[BomTarget(ref=str(affected.bom_ref))],
        )
        for name, path in patches().items()
        for hole in _resolved_by(path)
        if (affected := gloo if "gloo" in hole else horovod)
    ]


def _resolved_by(patch: Path) -> list[str]:
    """A hole in Gloo that has no CVE goes by the pull request that closed it there."""
    return re.findall(r"CVE-\d{4}-\d+|pytorch/gloo#\d+", _description(patch))


def _description(patch: Path) -> str:
    return patch.read_text(encoding="utf-8").partition("\n--- ")[0]
