"""Where `envs/`, `recipes/` and `checks/` are: inside the package in a wheel, beside `src/` in a checkout."""

import importlib.util
from pathlib import Path
from types import ModuleType
from typing import Any

import yaml

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE if (PACKAGE / "recipes").is_dir() else PACKAGE.parents[1]

CHECKS = ROOT / "checks"
ENVS = ROOT / "envs"
RECIPES = ROOT / "recipes"


def load_from_recipes(name: str) -> ModuleType:
    """`recipes/` is a folder of data, which sites copy, and no Python package."""
    spec = importlib.util.spec_from_file_location(name, RECIPES / f"{name}.py")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def read_table(path: Path) -> Any:
    """One of hvdkit's own YAML files."""
    return yaml.load(path.read_bytes(), yaml.CSafeLoader)
