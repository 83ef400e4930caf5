import json
import re
import sys

import pytest
from typer.main import get_command

from hvdkit.cli.main import app
from hvdkit.site import model
from support.commands import ROOT, hvdkit, refusal, run
from support.machine import module_env

COMMANDS = get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_an_example(name):
    assert re.search(rf"Examples?:\n(.*\n)*?.*hvdkit {name}\b", COMMANDS[name].help)


def test_the_help_gives_each_command_one_whole_line_under_who_uses_it():
    text = run(sys.executable, "-m", "hvdkit", "--help", env={"COLUMNS": 80}).stdout
    groups = {block.partition("\n")[0]: block for block in text.split("\n\n") if re.match(r".*\):\n", block)}
    lines = [line.split(maxsplit=1) for block in groups.values() for line in block.splitlines()[1:]]
    assert dict(lines) == {name: command.help.splitlines()[0] for name, command in COMMANDS.items()}
    assert ["researchers" in heading for heading, block in groups.items() if "\n  job " in block] == [True]


@pytest.mark.parametrize(
    ("name", "usage", "arguments"),
    [
        ("download", "[STACK] [DIR]", ["STACK", "DIR"]),
        ("extend", "DIR [PACKAGE]...", ["DIR", "PACKAGE"]),
        ("remove", "[MODULE]", ["MODULE"]),
        ("job", "[MODULE] -- COMMAND...", ["[MODULE] -- COMMAND"]),
        ("list", "", []),
    ],
)
def test_a_commands_help_shows_its_arguments_as_they_are_typed(capsys, name, usage, arguments):
    get_command(app).main([name, "--help"], "hvdkit", standalone_mode=False)
    text = capsys.readouterr().out
    assert text.splitlines()[0].strip() == f"Usage: hvdkit {name} [OPTIONS] {usage}".strip()
    section = text.partition("Arguments:")[2].partition("Options:")[0]
    assert re.findall(r"(?m)^  (\S.*?)(?:  |$)", section) == arguments


def test_the_version_is_the_packages():
    declared = re.search(r'(?m)^version = "(.*)"', (ROOT / "pyproject.toml").read_text())[1]
    assert hvdkit("--version").stdout == f"hvdkit {declared}\n"


def test_help_imports_nothing_heavy():
    imported = run(sys.executable, "-X", "importtime", "-m", "hvdkit", "--help").stderr
    assert not re.findall(r"\| +(pydantic|rattler|reframe|matplotlib|jinja2|yaml|rich|psutil)\n", imported)


def test_bash_completes_commands_and_options():
    script = """
        hvdkit() { "$PYTHON" -m hvdkit "$@"; }
        eval "$(_HVDKIT_COMPLETE=source_bash hvdkit)"
        function=$(complete -p hvdkit | sed 's/.*-F \\([^ ]*\\).*/\\1/')
        PATH=$(dirname "$PYTHON"):$PATH
        COMP_WORDS=(hvdkit inst) COMP_CWORD=1; $function hvdkit; echo "${COMPREPLY[@]}"
        COMP_WORDS=(hvdkit install --upg) COMP_CWORD=2; $function hvdkit; echo "${COMPREPLY[@]}"
    """
    assert run("bash", "-c", script, env={"PYTHON": sys.executable}).stdout.split() == ["install", "--upgrade"]


@pytest.mark.parametrize("prefix", ["a:b", "a\nb", "a[1]", "a{b", "a!", "it's", "a\\b", "a b", "é", "a$HOME"])
def test_a_prefix_that_modules_cant_carry_is_refused_before_any_work(tmp_path, prefix):
    env = module_env("environment-modules")
    assert "Choose another with --prefix" in refusal("install", "--prefix", tmp_path / prefix, env=env)
    assert not list(tmp_path.iterdir())


def test_a_manifest_of_a_newer_format_is_refused(tmp_path):
    build = tmp_path / "builds" / "0.28.1-tensorflow-openmpi-20260131.4f2a"
    build.mkdir(parents=True)
    (build / "manifest.json").write_text(json.dumps({"format": 99}))
    assert "needs a newer hvdkit" in refusal("remove", build.name, "--yes", "--prefix", tmp_path)
    assert "needs a newer hvdkit" in refusal("verify", "--prefix", tmp_path)
    assert "needs a newer hvdkit" in hvdkit("list", "--prefix", tmp_path).stderr
    assert build.exists()


def test_every_key_of_the_site_file_is_documented():
    page = (ROOT / "docs/reference.md").read_text()
    sections = [kind for kind in vars(model).values() if isinstance(kind, type) and issubclass(kind, model.Section)]
    keys = {key for section in sections for key in section.model_fields}
    assert {key for key in keys if not re.search(rf"[`.\[]{key}[`.]", page)} == set()


@pytest.mark.parametrize("words", ["job --scheduler slurm -- true", "list --json", "--help"])
def test_a_full_disk_under_standard_output_is_one_error(publish, prefix, words):
    publish()
    env = {"HVDKIT_PREFIX": prefix.path, "PYTHONUNBUFFERED": None}
    done = run("sh", "-c", f'"$0" -m hvdkit {words} >/dev/full', sys.executable, env=env, check=False)
    assert done.returncode == 1
    assert done.stderr.count("No space left") == 1 and done.stderr.splitlines()[-1].startswith("error: ")
