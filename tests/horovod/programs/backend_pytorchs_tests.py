"""`backend_pytorchs_tests.py FOLDER LIKE [PATTERN]`: the tests of back ends that come with PyTorch, on ours.

They choose by a back end's name what to skip, so ours takes the place of LIKE, which is gloo or mpi. They run one after
another on these ranks, each with new groups. Each rank prints its results.
"""

import contextlib
import json
import os
import re
import sys
import traceback
import unittest
from datetime import timedelta
from pathlib import Path

import horovod.torch  # noqa: F401
import torch
import torch.distributed as dist

folder, like, pattern = Path(sys.argv[1]), sys.argv[2], "".join(sys.argv[3:])
RANK, SIZE = int(os.environ["OMPI_COMM_WORLD_RANK"]), int(os.environ["OMPI_COMM_WORLD_SIZE"])
os.environ.update(BACKEND=like, WORLD_SIZE=str(SIZE), TEMP_DIR=str(folder))
del sys.argv[1:]
torch.set_num_threads(1)

from torch.testing._internal.distributed import distributed_test as theirs  # noqa: E402

new_group = dist.new_group


def on_our_back_end(*arguments, backend=None, **options):
    return new_group(*arguments, **options)


dist.new_group = on_our_back_end


class Tests(theirs.TestDistBackend, theirs.DistributedTest._DistTestBase):
    def _barrier(self, wait_for=None, timeout=None):
        """Theirs polls files ten times a second."""
        if wait_for in (None, SIZE):
            self.barriers += 1
            meet(f"{self._testMethodName}/{self.barriers}")


def meet(key):
    if store.add(f"{key}/count", 1) == SIZE:
        store.set(key, "")
    store.wait([key], timedelta(seconds=30))


def outcome(name):
    test = Tests(name)
    test.rank, test.barriers, test.file_name = RANK, 0, str(folder / name)
    if getattr(getattr(Tests, name), "__unittest_skip__", False):
        return "skipped"
    own_store = dist.PrefixStore(name, store)
    dist.init_process_group("horovod", timeout=timedelta(seconds=20), store=own_store, rank=RANK, world_size=SIZE)
    try:
        torch.manual_seed(1234)
        getattr(Tests, name)(test)
    except (unittest.SkipTest, SystemExit):
        return "skipped"
    except Exception:
        print(name, traceback.format_exc(limit=-3), file=sys.stderr)
        return "failed"
    finally:
        with contextlib.suppress(RuntimeError):
            meet(f"{name}/end")
        if dist.is_initialized():
            dist.destroy_process_group()
    return "passed"


(folder / "test_dir").mkdir(parents=True, exist_ok=True)
store = dist.FileStore(str(folder / "store"), SIZE)
results = {name: outcome(name) for name in dir(Tests) if name.startswith("test_") and re.search(pattern, name)}
(folder / f"{RANK}.json").write_text(json.dumps(results))
