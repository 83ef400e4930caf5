"""Times and percentages are spelt alike in the site file, in flags and with -S."""

import os

import pytest

from hvdkit.errors import InputError
from hvdkit.files import write_atomically
from hvdkit.site.file import load_site
from hvdkit.verify.check_variables import as_reframe_reads_them
from support.commands import hvdkit, hvdkit_json, refusal


def verify_section(tmp_path, line):
    (tmp_path / "site.toml").write_text(f"[verify]\n{line}\n")
    return load_site(tmp_path / "site.toml").verify


@pytest.mark.parametrize("key", ["time_limit", "max_pending"])
@pytest.mark.parametrize("time", ["90", '"90"', '"90m"', '"1.5h"', '"1h 30min"', '"1:30:00"', '"5400s"'])
def test_times_in_the_site_file(tmp_path, key, time):
    assert getattr(verify_section(tmp_path, f"{key} = {time}"), key) == 90


@pytest.mark.parametrize("key", ["time_limit", "max_pending", "min_efficiency", "max_drop"])
@pytest.mark.parametrize("value", ["nan", "inf", '"nan"', "-1", "true"])
def test_what_is_no_number_is_refused_in_the_site_file(tmp_path, key, value):
    with pytest.raises(InputError, match=f"verify.{key}"):
        verify_section(tmp_path, f"{key} = {value}")


@pytest.mark.parametrize(
    ("name", "spellings", "for_reframe"),
    [
        ("time_limit", ["5400", "90m", "1.5h", "1:30:00", "1h30m", "90 min"], "5400"),
        ("HorovodGpu.max_pending_time", ["1d", "1-0:00:00"], "86400"),
        ("stall_seconds", ["120", "2m", "0:02:00"], "120"),
        ("budget", ["600", "10m"], "600"),
        ("min_efficiency", ["0.8", ".8", "80", "80%", "80 %", "8e-1"], "0.8"),
        ("min_efficiency", ["1.05"], "1.05"),
        ("model", ["vgg16"], "vgg16"),
    ],
)
def test_the_checks_variables(name, spellings, for_reframe):
    assert {as_reframe_reads_them({name: each})[name] for each in spellings} == {for_reframe}


def test_the_spellings_reach_reframe(publish, prefix):
    publish()
    settings = ["-S", "time_limit=0:10:00", "-S", "stall_seconds=2m", "-S", "min_efficiency=80%"]
    script = hvdkit_json("verify", "--dry-run", "--only=correctness", *settings, "--prefix", prefix.path)["scripts"][0]
    with open(script) as job, open(f"{os.path.dirname(script)}/launch-1/options.json") as options:
        assert "$((580 - SECONDS))" in job.read()
        assert '"stall_seconds": 120' in options.read()


@pytest.mark.parametrize("setting", ["min_efficiency=nan", "min_efficiency=-1", "time_limit=nan", "time_limit=inf"])
def test_nan_is_refused_as_a_variable(publish, prefix, setting):
    publish()
    assert setting.partition("=")[0] in refusal("verify", "--dry-run", "-S", setting, "--prefix", prefix.path)


def test_doctors_timeout_takes_units(tmp_path):
    assert "no interpreter" in refusal("doctor", "--timeout", "2m", "--python", tmp_path / "none")
    assert "--timeout" in refusal("doctor", "--timeout", "nan")


def test_a_full_disk_is_named(tmp_path):
    (tmp_path / f".result.json.{os.getpid()}").symlink_to("/dev/full")  # the draft
    with pytest.raises(OSError, match=r"No space left.*/result\.json"):
        write_atomically(tmp_path / "result.json", "{}")
    assert not list(tmp_path.iterdir())


def test_a_full_disk_under_the_junit_file_is_named(publish, prefix):
    publish()
    done = hvdkit("verify", "--only", "gpu", "--junit", "/dev/full", "--prefix", prefix.path, check=False)
    assert "error: /dev/full: No space left on device" in done.stderr
