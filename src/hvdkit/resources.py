"""Where `envs/`, `recipes/` and `checks/` are: inside the package in a wheel, beside `src/` in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE if (PACKAGE / "recipes").is_dir() else PACKAGE.parents[1]

CHECKS = ROOT / "checks"
ENVS = ROOT / "envs"
RECIPES = ROOT / "recipes"
