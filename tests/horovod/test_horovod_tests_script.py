"""How `scripts/horovod-tests` counts, on a few tests of our own."""

import sys

from horovod_tests.compare import HERE, judge, read_outcomes

from support.commands import run

SAMPLE = """
import os, unittest

class Tests(unittest.TestCase):
    def test_a_passes(self): pass
    def test_b_is_listed_but_passes(self): pass
    def test_c_is_listed(self): self.fail()
    def test_d_subtest_skips(self):
        with self.subTest(): self.skipTest("no GPU")
    def test_e_subtest_fails(self):
        with self.subTest(): self.fail()
    def test_f_fails_on_one_rank(self): assert os.environ["RANK"] == "0"
    def test_g_crashes(self): os._exit(0)
    def test_h_is_never_reached(self): pass
"""


def test_only_a_test_that_passes_whole_on_every_rank_counts_as_passed(tmp_path):
    (tmp_path / "test_sample.py").write_text(SAMPLE)
    for rank in (0, 1):
        env = {"OUTCOMES": tmp_path, "PYTHONPATH": HERE, "RANK": rank, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}
        run(sys.executable, "-m", "pytest", "-p", "record_outcomes", env=env, cwd=tmp_path)
    counts, surprises = judge("sample", read_outcomes(tmp_path), ["sample::*_is_listed*"])
    assert counts == {"passed": 1, "skipped": 1, "expected": 1, "unexpected": 5}
    assert [line.removeprefix("sample::test_")[0] for line in surprises] == list("befgh")
