"""Hands what `addPyFile` and `addFile` gave a Spark task on to its ranks, which are new processes."""

import json
import os
import sys

from pyspark import SparkFiles

_VARIABLE = "HOROVOD_SPARK_FILES"  # not PYTHONPATH, which the job's `env` overrides


def environment() -> dict[str, str]:
    """In the task."""
    if not SparkFiles._is_running_on_worker:
        return {}
    root = os.path.abspath(SparkFiles.getRootDirectory())
    added = [path for path in map(os.path.abspath, sys.path) if root in (path, os.path.dirname(path))]
    return {_VARIABLE: json.dumps({"root": root, "path": added})}


def adopt() -> None:
    """In the rank: as Spark sets up its own Python workers."""
    if _VARIABLE in os.environ:
        files = json.loads(os.environ[_VARIABLE])
        SparkFiles._root_directory, SparkFiles._is_running_on_worker = files["root"], True
        sys.path[1:1] = files["path"]
