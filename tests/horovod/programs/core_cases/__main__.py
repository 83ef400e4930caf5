"""One rank of `python core_cases MODULE FOLDER [CASE...]`, under any launcher.

Each `case_NAME` of the module runs between an init and a shutdown of its own, and must assert what it expects.
FOLDER/RANK.json says how each ended. A rank that hangs prints its stacks and exits.
"""

import faulthandler
import importlib
import json
import os
import sys
import traceback
from pathlib import Path

HANG_SECONDS = int(os.environ.get("HVDKIT_TEST_DEADLINE", 150))

module, folder = importlib.import_module(sys.argv[1]), Path(sys.argv[2])
names = sys.argv[3:] or [name.removeprefix("case_") for name in vars(module) if name.startswith("case_")]
outcomes = {}
for name in names:
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
    module.hvd.init(process_sets=getattr(module, "SUBSETS", []))
    rank = module.hvd.rank()
    try:
        getattr(module, f"case_{name}")(rank)
        outcomes[name] = "passed"
    except Exception:
        outcomes[name] = traceback.format_exc()
    (folder / f"{rank}.json").write_text(json.dumps(outcomes))
    module.hvd.shutdown()
