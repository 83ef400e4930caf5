"""Runs tf_cnn_benchmarks, unchanged, and keeps each rank's output apart."""

from __future__ import annotations

import contextlib
import importlib.metadata
import importlib.util
import os
import runpy
import sys
from pathlib import Path

from . import host
from .evidence import collecting


def main() -> None:
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # or TensorFlow leaves NCCL next to no memory
    sys.dont_write_bytecode = True  # don't write __pycache__ into the user's checkout
    with collecting() as evidence:
        evidence.stage("running tf_cnn_benchmarks", watched=False)
        if importlib.util.find_spec("tensorflow") is None:
            raise ModuleNotFoundError("No module named 'tensorflow'")
        if importlib.util.find_spec("tf_keras") is None and _keras_release() >= 3:
            raise ModuleNotFoundError("tf_cnn_benchmarks needs Keras 2; add the package tf-keras to the environment")
        # tf_cnn_benchmarks reports no stages to our watchdog, so Horovod's stall check must end a hung collective.
        os.environ["HOROVOD_STALL_CHECK_TIME_SECONDS"] = str(evidence.options["stall_seconds"] // 2)
        os.environ["HOROVOD_STALL_SHUTDOWN_TIME_SECONDS"] = str(evidence.options["stall_seconds"])
        program, output = Path(evidence.options["script"]), Path(f"{evidence.stem}.out")
        sys.argv = [str(program), *evidence.options["arguments"]]
        sys.path.insert(0, str(program.parent))
        with output.open("w", buffering=1) as file, contextlib.redirect_stdout(file):
            try:
                runpy.run_path(str(program), run_name="__main__")
            except SystemExit as end:
                if end.code:
                    raise RuntimeError(f"tf_cnn_benchmarks exited with {end.code}") from end
        hvd = sys.modules["horovod.tensorflow"]
        evidence.record(rank=hvd.rank(), size=hvd.size(), cores=host.cores(), printed=output.read_text())


def _keras_release() -> int:
    return int(importlib.metadata.version("keras").partition(".")[0])


if __name__ == "__main__":
    main()
