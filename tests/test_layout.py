"""Imports run one way only."""

import ast
import importlib.metadata
import re
import sys

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support.commands import ROOT

LAYERS = re.findall(r"(?m)^\| `(\w+)/` \|", (ROOT / "docs/develop.md").read_text())  # from the top down


def imports(folder):
    """Each absolute import in a folder, as the file and the parts of the name."""
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from ((path, [*node.module.split("."), alias.name]) for alias in node.names)


def foreign(folder):
    return {parts[0] for _, parts in imports(folder)} - sys.stdlib_module_names


def test_each_layer_imports_only_those_below_it():
    package = ROOT / "src" / "hvdkit"
    depth = {name: at for at, name in enumerate(LAYERS)} | {"__main__.py": 0}
    for path, parts in imports(package):
        if parts[0] == "hvdkit" and len(parts) > 1:
            importer = path.relative_to(package).parts[0]
            assert depth.get(parts[1], len(LAYERS)) >= depth.get(importer, len(LAYERS)), f"{path} imports {parts}"


@pytest.mark.parametrize(
    ("folder", "allowed"),
    [
        ("checks", {"reframe", "horovod", "tensorflow", "torch", "pyspark", "ray"}),
        ("recipes/spack_repo", {"spack", "spack_repo"}),
        ("src/hvdkit/probe/scripts", {"job_processes"}),
        ("recipes/easybuild", {"easybuild"}),
    ],
)
def test_what_runs_under_someone_elses_tools_needs_nothing_of_ours(folder, allowed):
    assert foreign(ROOT / folder) <= allowed


def test_only_the_command_line_prints():
    for path in (ROOT / "src" / "hvdkit").rglob("*.py"):
        if not {"cli", "scripts"} & set(path.relative_to(ROOT).parts):
            calls = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)]
            assert not [call for call in calls if getattr(call.func, "id", "") == "print" and not call.keywords], path


def test_no_two_modules_import_each_other():
    package = ROOT / "src"
    edges = {
        (".".join(path.relative_to(package).with_suffix("").parts), ".".join(parts[:length]))
        for path, parts in imports(package / "hvdkit")
        for length in (-1, None)
    }
    assert [edge for edge in edges if edge[::-1] in edges and edge[0] != edge[1]] == []


def test_the_package_depends_only_on_what_it_uses():
    declared = [Requirement(text) for text in importlib.metadata.requires("hvdkit")]
    providers = importlib.metadata.packages_distributions()
    imported = {canonicalize_name(name) for module in foreign(ROOT / "src") for name in providers.get(module, [])}
    run_as_programs = {"pip", "py-spy"}
    assert {canonicalize_name(each.name) for each in declared if not each.marker} - imported == run_as_programs


def test_only_a_schedulers_own_object_knows_which_it_is():
    package = ROOT / "src" / "hvdkit"
    asks = re.compile(r"""(scheduler|kind)(\.name)? (==|!=|in) \(?["'](slurm|pbs|torque)""")
    asking = [path for path in package.rglob("*.py") if asks.search(path.read_text())]
    assert [path for path in asking if path.parent.name != "schedulers"] == []
