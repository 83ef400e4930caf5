"""Each kind of file that users bring is read as its own tool reads it."""

import re

import pytest

from hvdkit.errors import InputError
from hvdkit.spec.packages import packages_of
from hvdkit.spec.stack_file import find_stack, load_stack
from support.stacks import conda_file, project

UV_PROJECT = """
[project]
name = "Seg_Net"
requires-python = ">=3.11, <3.13"
dependencies = ["numpy<2", "loader", "horovod"]
[project.optional-dependencies]
cpu = ["torch"]
gpu = ["torch", "seg-net[plots]"]
plots = ["matplotlib"]
[dependency-groups]
dev = ["pytest", {include-group = "lint"}]
lint = ["ruff"]
[tool.uv]
constraint-dependencies = ["pillow<11"]
index = [
  {name = "cpu", url = "https://h.example/whl/cpu", explicit = true},
  {name = "cuda", url = "https://h.example/whl/cu124", explicit = true},
]
[tool.uv.sources]
loader = {git = "https://h.example/loader.git", tag = "v1"}
torch = [{index = "cpu", extra = "cpu"}, {index = "cuda", extra = "gpu"}]
"""

POETRY_PROJECT = """
[tool.poetry]
name = "segnet"
source = [{name = "cuda", url = "https://h.example/whl/cu124", priority = "explicit"}]
extras = {pytorch = ["torch"]}
[tool.poetry.dependencies]
python = "^3.11"
numpy = "~1.26"
horovod = {version = "^0.28.1", extras = ["ray"]}
torch = [
  {version = "^2.5", source = "cuda", markers = "sys_platform == 'linux'", optional = true},
  {version = "^2.4", markers = "sys_platform == 'darwin'", optional = true},
]
"""


@pytest.fixture
def read(tmp_path):
    def read(name, text, extras=""):
        (tmp_path / name).write_text(text)
        return find_stack(f"{tmp_path / name}{extras}")

    return read


def test_a_conda_file_includes_files_and_projects_from_its_own_folder(tmp_path, monkeypatch):
    project(tmp_path, dependencies=["torch>=2.5", "horovod"])
    (tmp_path / "requirements.txt").write_text("tqdm  # bars\nhorovod\n\n--no-binary=horovod\n")
    pip = "-r file:requirements.txt | -e . | git+https://h.example/a.git@v1 | --trusted-host h.example"
    monkeypatch.chdir("/")
    stack = load_stack(conda_file(tmp_path, "python=3.12", pip))
    assert stack.pip == ["tqdm", f"-e {tmp_path.as_uri()}", "git+https://h.example/a.git@v1"]
    assert stack.pip_options == ["--trusted-host", "h.example"]
    assert stack.pip_indirect == ["torch>=2.5"]


def test_what_conda_ignores_is_ignored_with_a_warning(read):
    stack = read("environment.yml", "name: null\nchanels: [x]\nvariables:\ndependencies:\n- pytorch\n- pip:\n")
    assert (stack.name, stack.conda, stack.channels) == ("environment", ["pytorch"], [])
    assert stack.warnings == ["chanels: unknown key; did you mean 'channels'. It is ignored, as conda ignores it."]


def test_a_selector_for_another_system_is_left_out(read):
    assert read("a.yml", "dependencies:\n- sel(linux): nccl\n- sel(osx): llvm-openmp").conda == ["nccl"]


@pytest.mark.parametrize(
    ("text", "conda", "pip"),
    [
        ("python=3.11.9=h1_0\ntorch=2.5.1=pypi_0\n", ["python=3.11.9=h1_0"], ["torch==2.5.1"]),
        (
            "@EXPLICIT\nhttps://h.example/conda-forge/linux-64/pytorch-cpu-2.5.1-cpu_1.conda#0a\n",
            ["conda-forge::pytorch-cpu=2.5.1=cpu_1"],
            [],
        ),
        ("# training: all\ntorch==2.5.1\n", [], ["torch==2.5.1"]),
    ],
)
def test_a_requirements_file_may_be_pips_or_the_output_of_conda_list(read, tmp_path, text, conda, pip):
    stack = read("requirements.txt", text)
    assert (stack.conda, stack.pip) == (conda, pip)
    assert stack.name == tmp_path.name


@pytest.mark.parametrize(
    ("pip", "added", "gloo"),
    [
        ("horovod[tensorflow]", ["tensorflow"], False),
        ("Horovod[Keras,pytorch]>=0.28", ["tensorflow", "torch"], False),
        ("horovod[tensorflow] | tensorflow-cpu", ["tensorflow-cpu"], False),
        ("horovod[tensorflow-gpu,keras]", ["tensorflow[and-cuda]"], False),
        ("horovod[ray]", ["ray"], True),
        ("horovod[spark] | pyspark==3.5", ["pyspark==3.5", "pyarrow", "pandas", "fsspec", "tensorboard"], True),
    ],
)
def test_horovods_extras_bring_what_the_stack_lacks(tmp_path, pip, added, gloo):
    stack = load_stack(conda_file(tmp_path, pip=pip))
    assert (stack.pip, stack.gloo) == (added, gloo)


def test_the_extra_for_spark_brings_java_and_one_for_mxnet_is_warned_of(tmp_path):
    stack = load_stack(conda_file(tmp_path, pip="horovod[spark,mxnet]"))
    assert stack.conda == ["openjdk=21"]
    assert "horovod[mxnet] is left out" in stack.warnings[-1]


def test_a_pyproject_gives_its_dependencies_and_names_the_extras_with_a_framework(read):
    stack = read("pyproject.toml", UV_PROJECT)
    assert (stack.name, stack.conda) == ("seg_net", ["python <3.13,>=3.11"])
    assert stack.pip == ["numpy<2", "loader @ git+https://h.example/loader.git@v1"]
    assert stack.pip_constraints == ["pillow<11"]
    assert stack.warnings[1] == "The extra 'gpu' lists torch. To add it, give 'pyproject.toml[gpu]'."


def test_extras_and_groups_follow_the_name_of_a_pyproject(read):
    stack = read("pyproject.toml", UV_PROJECT, "[gpu, dev]")
    assert sorted(stack.pip[2:]) == ["matplotlib", "pytest", "ruff", "torch"]
    assert stack.pip_options == ["--extra-index-url", "https://h.example/whl/cu124"]
    assert (stack.name, stack.warnings) == ("seg_net-gpu-dev", [])


def test_poetrys_tables_are_read(read):
    stack = read("pyproject.toml", POETRY_PROJECT, "[pytorch]")
    assert stack.conda == ["python <4.0,>=3.11"]
    assert stack.pip[:2] == ["numpy<1.27,>=1.26", 'torch<3.0,>=2.5 ; sys_platform == "linux"']
    assert (stack.pip_options[-1], stack.pip[-1]) == ("https://h.example/whl/cu124", "ray")


@pytest.mark.parametrize(
    ("tables", "options"),
    [
        ("tool.uv.index-url = 'URL'", "--index-url URL"),
        ("tool.uv.extra-index-url = ['URL']", "--extra-index-url URL"),
        ("tool.uv.find-links = ['URL']", "--find-links URL"),
        ("tool.pdm.source = [{name = 'cuda', url = 'URL'}]", "--extra-index-url URL"),
        ("tool.pdm.source = [{name = 'pypi', url = 'URL'}]", "--index-url URL"),
        ("tool.pdm.source = [{name = 'cuda', url = 'URL', type = 'find_links'}]", "--find-links URL"),
        ("tool.uv.package = false\ntool.poetry.source = [{name = 'cuda', url = 'URL'}]", "--extra-index-url URL"),
    ],
)
def test_each_way_in_which_a_pyproject_names_an_index(read, tables, options):
    url = "https://h.example/whl/cu124"
    stack = read("pyproject.toml", f"project.dependencies = ['torch']\n{tables}".replace("URL", url))
    assert stack.pip_options == options.replace("URL", url).split()


def test_a_marker_on_the_projects_own_extra_holds_for_all_that_it_lists(read):
    text = """[project]
    name = "a"
    dependencies = ["a[mac]; os_name == 'nt'", "a[both]; os_name == 'nt'", "a[both]"]
    optional-dependencies = {mac = ["b", "c; python_version < '4'", "a[mac]"], both = ["d"]}"""
    stack = read("pyproject.toml", text)
    assert [package.name for package in packages_of(stack, "3.12")] == ["d"]


def test_setuptools_can_take_a_projects_dependencies_from_a_file(read, tmp_path):
    (tmp_path / "base.txt").write_text("torch\n")
    text = '[project]\nname = "a"\n[tool.setuptools.dynamic]\ndependencies = {file = "base.txt"}'
    assert read("pyproject.toml", text).pip == ["torch"]


@pytest.mark.parametrize(
    ("name", "text", "extras", "cause"),
    [
        ("a.yml", "dependencies: [{pip: [-r gone.txt]}]", "", "it includes gone.txt, but there is no"),
        ("a.yml", "dependencies: [{pipp: [a]}]", "", "'pipp:' is neither a package nor"),
        ("a.yml", "dependencies: ['numpy >>1']", "", "'numpy >>1' is not a conda package"),
        ("a.yml", "dependencies:\n- pip:\n  - six\n    - torch", "", "YAML reads 'six - torch' as one line"),
        ("a.txt", "torch ; python_version ~= 'x'", "", "is not a requirement"),
        ("a.txt", "-i http://[x", "", "Invalid IPv6 URL"),
        ("a.toml", "project.dependencies = ['a']\ntool.uv.sources.a.index = [1]", "", "no index is called '[1]'"),
        ("a.toml", "project.dependencies = ['a']\ntool.uv.index = [{name = 'b'}]", "", "index 'b' has no `url`"),
        ("setup.py", "setup()", "", "a stack is a conda environment file, a requirements file or"),
        ("pyproject.toml", "[project", "", "not valid TOML"),
        ("pyproject.toml", "[tool.ruff]", "", "If setup.py has them, write a requirements file"),
        ("pyproject.toml", '[project]\ndependencies = "torch"', "", "project.dependencies: expected a list"),
        ("pyproject.toml", UV_PROJECT, "[gpus]", "no extra or group 'gpus'; did you mean 'gpu'"),
        ("pyproject.toml", "[tool.poetry.dependencies]\ntorch = 2", "", "tool.poetry: not as Poetry takes it"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_cant_be_read_names_its_cause(read, name, text, extras, cause):
    with pytest.raises(InputError, match=name) as error:
        read(name, text, extras)
    assert cause in str(error.value)


def test_a_token_from_the_environment_is_used_and_not_stored(read, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cret")
    text = "-i https://me:${TOKEN}@h.example/simple\ngit+https://${TOKEN}@h.example/horovod\ngit+ssh://git@h.example/a"
    stack = read("requirements.txt", text)
    assert "s3cret" in stack.pip_options[1]
    assert "s3cret" not in stack.without_passwords().model_dump_json()
    assert stack.without_passwords().pip == ["git+ssh://git@h.example/a"]


def test_names_in_any_script_give_modules_of_their_own(tmp_path):
    def name_of(written):
        (tmp_path / f"{written}.yml").write_text("dependencies: [pytorch]\n")
        return load_stack(tmp_path / f"{written}.yml").name

    written = ["обучение", "тест", "训练", "公式", "攻势", "bert-тест", "bert-test", "bert-🙂", "modèle", "env"]
    names = list(map(name_of, written))
    assert len(set(names)) == len(written)
    assert all(re.fullmatch(r"[a-z0-9_-]+", name) for name in names)
    assert names[0].startswith("obuchenie-")
    assert (name_of("Обучение"), name_of("mode\u0300le"), name_of("My Env")) == (names[0], names[-2], "my-env")
