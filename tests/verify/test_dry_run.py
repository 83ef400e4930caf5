"""What `verify` does before any job is submitted."""

import pytest

from support.commands import hvdkit, refusal


def test_a_dry_run_writes_scripts_and_calls_no_check_ok(publish, prefix):
    publish()
    done = hvdkit("verify", "--dry-run", "--prefix", prefix.path)
    assert "HorovodCorrectness" in done.stdout
    assert "OK" not in done.stdout + done.stderr
    assert not list(prefix.path.glob("results/0*"))


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("modle=vgg16", "did you mean 'model'"),
        ("HorovodSynthetik.model=vgg16", "did you mean 'HorovodSynthetic'"),
        ("HorovodGpu.model=vgg16", "HorovodGpu has no variable 'model'"),
    ],
)
def test_a_variable_that_reframe_would_ignore_is_refused(publish, prefix, assignment, message):
    publish()
    assert message in refusal("verify", "--dry-run", "-S", assignment, "--prefix", prefix.path)


def test_it_says_which_build_it_took_unless_one_was_named(publish, prefix):
    live, newest = publish(), publish()
    words = ["verify", "--dry-run", "--only=correctness", "--prefix", prefix.path]
    assert f"{newest.build}: the newest build" in hvdkit(*words).stderr
    said = hvdkit(*words, live.module).stderr
    assert live.build in said and "newest" not in said


@pytest.mark.parametrize("command", [["verify", "--dry-run", "--only=correctness"], ["tune", "--forget"], ["default"]])
def test_it_says_why_it_passed_over_a_newer_build(publish, prefix, command):
    earlier, newest = publish(), publish()
    prefix.switch(newest)
    prefix.switch(earlier, rolling_back=True)
    said = hvdkit(*command, "--prefix", prefix.path).stderr.splitlines()[0]
    assert earlier.build in said and "rolled back" in said
