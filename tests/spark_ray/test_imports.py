import json
import sys
import textwrap
from pathlib import Path

import pytest

from hvdkit.diagnose.imports import cures, find_imports
from hvdkit.errors import InputError
from support.commands import hvdkit, hvdkit_json, refusal

PYTHON = Path(sys.executable)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text).lstrip("\n"))
    return folder / next(iter(files))


def missing(found):
    return {one.name: (Path(one.place).name, one.optional) for one in found.missing}


def test_follows_local_modules_without_running_anything(tmp_path):
    script = """
        import os, winreg, yaml, typing
        from training import fit
        open("ran", "w")
        def late():
            import plain.deep.words, training.absent
        if typing.TYPE_CHECKING:
            import only_for_types
        try:
            import extras, wandb
        except ImportError:
            pass
        try:
            import needed
        except ImportError:
            raise SystemExit("install it")
        __import__("finder")
        __import__(os.environ["PLUGIN"])
    """
    files = {
        "train.py": script,
        "training/__init__.py": "open(__file__ + '.ran', 'w')",
        "training/fit.py": "from . import nets\nfrom .nets import lstm",
        "training/nets/__init__.py": "from .. import fit",
        "training/nets/lstm.py": "import os\nimport no_such_framework.nn",
        "training/tests.py": "import never_reached",
        "plain/deep/words.py": "print 'old'",
        "extras.py": "import for_extras",
        "finder.py": "import distributions",
        "wandb/run.log": "",
    }
    found = find_imports(write(tmp_path, files), PYTHON)
    assert list(found.local) == [
        *("extras", "finder", "plain", "plain.deep", "plain.deep.words"),
        *("training", "training.fit", "training.nets", "training.nets.lstm"),
    ]
    assert missing(found) == {
        "distributions": ("finder.py:1", False),
        "needed": ("train.py:13", False),
        "no_such_framework": ("lstm.py:2", False),
        "training.absent": ("train.py:5", False),
        "for_extras": ("extras.py:1", True),
        "wandb": ("train.py:9", True),
    }
    assert found.dynamic == [f"{tmp_path}/train.py:17"]
    assert [part.place for part in found.unreadable] == [f"{tmp_path}/plain/deep/words.py:1"]
    assert {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file()} == set(files)


def test_folders_that_the_script_adds_and_relative_imports(tmp_path):
    script = """
        sys.path.append("../../a")
        sys.path.insert(0, str(Path(__file__).resolve().parent.parent.parent / "b"))
        sys.path.append(os.path.join(os.path.dirname(__file__), "..", "..", "c d"))
        sys.path.append(somewhere())
        import one, two, three
        from .model import Net
    """
    others = ["job/app/__init__.py", "job/app/model.py", "a/one.py", "b/two.py", "c d/three.py"]
    found = find_imports(write(tmp_path, {"job/app/main.py": script} | dict.fromkeys(others, "")), PYTHON)
    assert (list(found.local), found.missing) == (["app", "app.model", "one", "three", "two"], [])
    assert f"PYTHONPATH='{tmp_path}/job:{tmp_path}/a:{tmp_path}/c d:" in cures(found)["srun, mpirun, horovodrun"][1]


def test_a_notebook(tmp_path):
    sources = [
        "%pip install a \\\n  b\nfiles = !ls\nif files:\n    !echo\nlen?\nimport absent",
        "%%bash\nimport not_python",
        "%%time\n%time import first\nawait ready()\nx = (1\n  != 2)",
        "%sql\nSELECT import FROM t",
        "def (",
    ]
    cells = [{"cell_type": "code", "source": source.splitlines(keepends=True)} for source in sources]
    cells += [{"cell_type": "markdown", "source": "import prose"}, {"cell_type": "code", "source": "import second"}]
    found = find_imports(
        write(tmp_path, {"n.ipynb": json.dumps({"cells": cells}), "first.py": "", "second.py": ""}), PYTHON
    )
    assert list(found.local) == ["first", "second"]
    assert missing(found) == {"absent": ("n.ipynb, cell 1:7", False)}
    assert [Path(part.place).name for part in found.unreadable] == ["n.ipynb, cell 5:1"]


@pytest.mark.parametrize(
    "saved", [b"\xef\xbb\xbfimport os\r\nimport absent\r\n", b"# coding: latin-1\nimport absent # \xe9"]
)
def test_scripts_as_they_are_saved(tmp_path, saved):
    (tmp_path / "a.py").write_bytes(saved)
    assert missing(find_imports(tmp_path / "a.py", PYTHON)) == {"absent": ("a.py:2", False)}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.py", b"import os\ndef (", "a.py:2: not valid for"),
        ("a.py", "import os".encode("utf-16"), "save it as UTF-8"),
        ("a.ipynb", b'{"cells": [1]}', "not a Jupyter notebook"),
        ("a.ipynb", b"[" * 100_000, "not a Jupyter notebook"),
    ],
    ids=["syntax", "utf-16", "cells", "nesting"],
)
def test_bad_input(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        find_imports(tmp_path / name, PYTHON)


def test_the_command(tmp_path):
    write(tmp_path, {"train.py": "import training, helper, absent", "training/__init__.py": "", "helper.py": ""})
    done = hvdkit("imports", "train.py", "--python", PYTHON, cwd=tmp_path, check=False)
    assert done.returncode == 1
    for words in (
        *("  helper    helper.py\n", "  absent  train.py:1\n", "horovod.spark.run(ship(train), num_proc=2)"),
        *(f"sc.addPyFile('{tmp_path}/helper.py')", "TorchTrainer(ship(train), ...)", "executor.run(ship(train))"),
    ):
        assert words in done.stdout
    found = hvdkit_json("imports", tmp_path / "helper.py")
    assert (found["local"], found["missing"], found["cures"]) == ({}, [], {})
    assert "No such file" in refusal("imports", tmp_path / "none.py")


def test_folders_through_names_and_imports_that_only_look_optional(tmp_path):
    script = """
        HERE = Path(__file__).resolve().parents[1]
        HERE2 = HERE2
        sys.path.append(str(HERE / "lib"))
        sys.path.append(HERE2)
        import mine
        try:
            import fast
        except ImportError:
            import slow
        try:
            import needed
        except ImportError:
            sys.exit("install it")
    """
    found = find_imports(write(tmp_path, {"job/main.py": script, "lib/mine.py": ""}), PYTHON)
    assert list(found.local) == ["mine"]
    assert {one.name: one.optional for one in found.missing} == {"fast": True, "slow": False, "needed": False}
