"""`ship` between two plain processes, with the project deleted before the second starts."""

import json
import os
import shutil
import sys
import textwrap

import pytest

from support.commands import ROOT, run

ADDED = ROOT / "recipes" / "horovod" / "added"
SEND = """
import cloudpickle, json
from horovod.ship import ship, ShipError

def send(value):
    with open("../sent", "ab") as file:
        cloudpickle.dump(value, file)

def refusal(*arguments, **options):
    try:
        ship(*arguments, **options)
    except (ShipError, TypeError) as error:
        return str(error)
"""
CALL_EACH = """
import json, pickle
results = []
with open("sent", "rb") as file:
    while file.peek():
        results.append(pickle.load(file)())
print(json.dumps(results))
"""


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "my project")


class Project:
    def __init__(self, folder):
        self.folder = folder

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(textwrap.dedent(text))

    def drive(self, code, module="driver", path=()):
        self.write({module.replace(".", "/") + ".py": SEND + textwrap.dedent(code)})
        env = {"PYTHONPATH": os.pathsep.join(map(str, [ADDED, *path]))}
        return json.loads(run(sys.executable, "-B", "-m", module, cwd=self.folder, env=env).stdout or "null")

    def work(self, before=""):
        shutil.rmtree(self.folder)
        env = {"PYTHONPATH": ADDED, "TMPDIR": self.folder.parent}
        done = run(sys.executable, "-B", "-c", before + CALL_EACH, cwd=self.folder.parent, env=env, check=False)
        return json.loads(done.stdout) if done.returncode == 0 else done.stderr


def test_without_ship_the_worker_lacks_the_module(project):
    project.write({"training.py": "def train(): return 1"})
    project.drive("from training import train; send(train)")
    assert "No module named 'training'" in project.work()


def test_every_way_of_needing_a_module(project):
    ways = ["as_global", "inside", "nested", "default", "closure", "instance", "base", "named", "cached", "argument"]
    source = """
        import functools
        NAME = __name__
        def name(): return NAME
        @functools.cache
        def cached(): return NAME
        class Thing:
            name = NAME
    """
    project.write({f"{way}.py": source for way in [*ways, "unused"]})
    files = project.drive("""
        import functools, importlib
        import argument, as_global, base, cached, closure, default, instance, unused
        thing, remembered = instance.Thing(), cached.cached

        class Mine(base.Thing):
            pass

        def outer(held):
            def train(given, name=default.name):
                import inside
                def deeper():
                    from nested import NAME
                    return NAME
                named = importlib.import_module("named")
                return [as_global.NAME, inside.NAME, deeper(), name(), held(), thing.name, Mine.name, named.NAME,
                        remembered(), given.name]
            return train

        shipped = ship(functools.partial(outer(closure.name), argument.Thing()))
        send(shipped)
        print(json.dumps(shipped.files))
    """)
    assert files == sorted(f"{way}.py" for way in ways)
    assert project.work() == [ways]


def test_packages_travel_with_their_data_and_nothing_hidden(project):
    wanted = {
        "app/__init__.py": "",
        "app/parts/load.py": """
            from importlib import resources
            from pathlib import Path
            from ..names import NAME
            def load():
                from plain.folder import word
                return [NAME, word, (Path(__file__).parent / "a.txt").read_text(), resources.read_text("app", "b.txt")]
        """,
        "app/names.py": "from sibling import NAME",
        "app/broken.py": "print 'never imported'",
        "app/parts/a.txt": "a",
        "app/b.txt": "b",
        "sibling.py": "NAME = 'sibling'",
        "plain/folder.py": "word = 'no __init__'",
    }
    hidden = [".env", ".git/config", ".hg/store", "CVS/Root", "__pycache__/a.pyc", "parts/.key", "env/pyvenv.cfg"]
    project.write(wanted | {f"app/{name}": "secret" for name in hidden} | {"parts/other.py": "", "wandb/run.log": ""})
    (project.folder / "app/loop").symlink_to(".")
    (project.folder / "app/dangling").symlink_to("nowhere")
    os.mkfifo(project.folder / "app/pipe")
    code = """
        def train():
            from .parts.load import load
            return load() or __import__("wandb")
        send(ship(train))
        print(json.dumps(ship(train).files))
    """
    assert project.drive(code, module="app.main") == sorted([*wanted, "app/main.py"])
    assert project.work() == [["sibling", "no __init__", "a", "b"]]


def test_installed_modules_stay_behind_and_a_checkout_travels(project):
    places = {"lib/site-packages": "by_module", "target": "by_pip", "checkout/src": "editable", "spark": "pyspark"}
    project.write({f"{folder}/{name}/__init__.py": "" for folder, name in places.items()})
    project.write({"target/by_pip-1.dist-info/RECORD": "by_pip/__init__.py,,\n", "target/mine.py": ""})
    code = """
        def train():
            import by_module, by_pip, editable, mine, pyspark, pytest, email, absent
        print(json.dumps(ship(train).files))
    """
    assert project.drive(code, path=[project.folder / folder for folder in places]) == [
        "editable/__init__.py",
        "mine.py",
    ]


def test_include_and_exclude(project):
    project.write({"plugins/a.py": "import helper", "plugins/big.ckpt": "", "plugins/data/x": "", "helper.py": ""})
    project.write({"conf/run.yaml": "rate: 1", "other.py": "", "extra.py": ""})
    files, *refusals = project.drive("""
        import importlib, other, pathlib
        def train(name="plugins.a"):
            helper = importlib.import_module(name).helper
            return (pathlib.Path(helper.__file__).parent / "conf/run.yaml").read_text()
        include = ["plugins.a", pathlib.Path("conf/run.yaml"), other, "extra.py"]
        shipped = ship(train, include=include, exclude=["*.ckpt", "plugins/data/"])
        send(shipped)
        wrong = [refusal(train, include=name) for name in ("plugins.b", "conf/none.yaml", "pytest")]
        print(json.dumps([shipped.files, *wrong, refusal(None)]))
    """)
    assert files == ["conf/run.yaml", "extra.py", "helper.py", "other.py", "plugins/a.py"]
    reasons = ["'plugins.b' is neither", "'conf/none.yaml' is neither", "'pytest' is installed", "not ship(train())"]
    assert all(reason in refusal for reason, refusal in zip(reasons, refusals, strict=True)), refusals
    assert project.work() == ["rate: 1"]


def test_too_much_is_refused_with_the_largest_files(project):
    project.write({"app/__init__.py": "", "app/small.bin": "x" * 2048, "app/weights.bin": ""})
    os.truncate(project.folder / "app/weights.bin", 51 << 20)
    code = "print(json.dumps([refusal(print, 'app'), refusal(print, 'app', exclude='weights.bin')]))"
    refused, mended = project.drive(code)
    first, largest, second, *_, advice = refused.splitlines()
    assert "51.0 MiB, past the limit of 50.0 MiB" in first
    assert largest.strip() == f"51.0 MiB  {project.folder}/app/weights.bin"
    assert second.strip() == f"2.0 KiB  {project.folder}/app/small.bin"
    assert "exclude=['weights.bin']" in advice
    assert mended is None


def test_a_reused_worker_keeps_its_state_until_code_is_edited(project):
    counter = """
        from value import VALUE
        calls = []
        def call():
            calls.append(1)
            return [VALUE, len(calls)]
    """
    project.write({"counter.py": counter, "value.py": "VALUE = 1", "more.py": ""})
    project.drive("""
        import pathlib
        from counter import call
        first = ship(call)
        send(first)
        send(ship(call, include="more"))
        pathlib.Path("value.py").write_text("VALUE = 2")
        send(ship(call))
        send(first)
    """)
    stale = "import sys, types; sys.modules['value'] = types.SimpleNamespace(VALUE=0)"
    assert project.work(before=stale) == [[1, 1], [1, 2], [2, 1], [1, 1]]


def test_on_the_driver_it_is_just_the_function(project):
    project.write({"training.py": "class Model: pass\ndef train(config, rate=1): return Model()"})
    seen = project.drive("""
        import copy, inspect, sys, training
        shipped = copy.deepcopy(ship(training.train))
        untouched = isinstance(shipped({}), training.Model) and sys.modules["training"] is training
        print(json.dumps([shipped.__name__, str(inspect.signature(shipped)), untouched]))
    """)
    assert seen == ["train", "(config, rate=1)", True]


def test_exclude_holds_for_whole_modules_and_a_package_may_be_an_argument(project):
    project.write({"app/__init__.py": "", "app/sub.py": "", "secrets_of_mine.py": "", "plug/a.py": ""})
    project.write({"loader.py": "import importlib\nimportlib.import_module('.a', package='plug')"})
    files = project.drive("""
        import importlib
        def train():
            import loader, secrets_of_mine
            importlib.import_module(".sub", "app")
        print(json.dumps(ship(train, exclude="secrets_of_mine.py").files))
    """)
    assert files == ["app/__init__.py", "app/sub.py", "loader.py", "plug/a.py"]


@pytest.mark.parametrize(("edit", "own"), [("", True), ("# older", False)])
def test_a_worker_with_the_same_files_keeps_to_its_own(project, edit, own):
    source = "def place(): return __file__\n"
    project.write({"training.py": source, "../training.py": source + edit})
    project.drive("from training import place; send(ship(place))")
    assert (project.work() == [str(project.folder.parent / "training.py")]) == own
