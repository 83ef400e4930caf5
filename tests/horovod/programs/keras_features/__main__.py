"""Run on two ranks: python keras_features OUT [FEATURE...]. Writes what each feature gave and should have given."""

import importlib
import inspect
import json
import sys
import traceback
from pathlib import Path

import numpy as np
from common import KERAS, RANK, keras


def plain(value):
    if isinstance(value, str):
        return value
    parts = value if isinstance(value, list | tuple) else [value]
    return [float(number) for part in parts for number in np.ravel(part)]


def main(out, *chosen):
    results = {"keras": KERAS}
    for path in sorted(Path(__file__).parent.glob("*_features.py")):
        for name, feature in vars(importlib.import_module(path.stem)).items():
            if not inspect.isfunction(feature) or feature.__module__ != path.stem or name.startswith("_"):
                continue
            if name.startswith(f"keras{5 - KERAS}_") or (chosen and name not in chosen):
                continue
            try:
                got, want, *tolerance = feature(Path(out)) if inspect.signature(feature).parameters else feature()
                results[name] = {"got": plain(got), "want": plain(want), "tolerance": max([1e-5, *tolerance])}
            except Exception:
                results[name] = {"error": traceback.format_exc()}
            keras.mixed_precision.set_global_policy("float32")
            Path(out, f"rank{RANK}.json").write_text(json.dumps(results))


main(*sys.argv[1:])
