import contextlib
import os
import re

DEVICE = os.environ.get("HVDKIT_TEST_DEVICE", "cpu")


@contextlib.contextmanager
def raises(kind, pattern):
    try:
        yield
    except kind as error:
        assert re.search(pattern, str(error)), error
    else:
        raise AssertionError(f"no error with {pattern!r}")
