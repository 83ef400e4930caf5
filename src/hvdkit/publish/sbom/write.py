"""Gathers the parts of a finished build, whichever route compiled it, into its bill of materials."""

from collections.abc import Collection
from pathlib import Path

from packageurl import PackageURL

from hvdkit.files import write_atomically
from hvdkit.plan.target import Places
from hvdkit.probe.interpreter import Interpreter
from hvdkit.publish.manifest import Manifest
from hvdkit.publish.sbom.packages import conda_parts, python_parts
from hvdkit.publish.sbom.part import SBOM_FILE, Part, bundled_parts, library_parts


def write_sbom(manifest: Manifest, python: Interpreter, places: Places) -> None:
    """`python` is the interpreter as the module's users get it. The toolchain must not be deleted yet."""
    from hvdkit.publish.sbom.cyclonedx_file import render_sbom

    plan, stack = manifest.plan, manifest.spec.stack_content
    conda_roots = [root for root in dict.fromkeys([python.prefix, places.env]) if (root / "conda-meta").is_dir()]
    python_folders = _python_folders(manifest, python)
    not_the_sites = [*conda_roots, *python_folders, places.folder, places.scratch]
    parts = [
        *(part for root in conda_roots for part in conda_parts(root, stack.channels if stack else None)),
        *python_parts(python_folders),
        *library_parts({*manifest.audit.libraries, *manifest.audit.all_libraries}, plan, not_the_sites),
        *bundled_parts(plan),
        *conda_parts(places.toolchain, [], "toolchain"),
        *_interpreter_unless_in(conda_roots, python),
    ]
    write_atomically(manifest.folder / SBOM_FILE, render_sbom(manifest, parts))


def _python_folders(manifest: Manifest, python: Interpreter) -> list[Path]:
    on_the_path = [found.folder for found in python.distributions.values()]
    of_the_mpi = manifest.plan.mpi.prefix.glob("lib/python3.*/site-packages") if manifest.mpi_wheels else []
    return list(dict.fromkeys([*on_the_path, *of_the_mpi]))


def _interpreter_unless_in(conda_roots: Collection[Path], python: Interpreter) -> list[Part]:
    purl = PackageURL("generic", None, "python", python.version)
    interpreter = Part("library", "python", python.version, purl, ["PSF-2.0"], path=python.path.resolve())
    return [] if python.prefix in conda_roots else [interpreter]
