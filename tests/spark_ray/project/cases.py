"""Each case runs where it is defined, and leaves its value or its error in seen.json."""

import json
import time
import traceback
from pathlib import Path

_seen = {}


def case(function):
    start = time.monotonic()
    try:
        _seen[function.__name__] = function()
    except Exception:
        _seen[function.__name__] = traceback.format_exc()
    print(f"case {function.__name__}: {time.monotonic() - start:.1f} s", flush=True)
    Path("seen.json").write_text(json.dumps(_seen, indent=1))
