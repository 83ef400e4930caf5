"""The flags of `hvdkit job`, as directives of each scheduler. test_submitted.py gives them to real Slurm."""

import pytest

from support.commands import hvdkit

SITE = """
[scheduler]
kind = "{kind}"
account = "physics"
[partition.cpu]
cores_per_node = 8
[partition.gpu]
cores_per_node = 64
gpus_per_node = 4
memory_per_node = "400G"
scheduler_options = "{options}"
"""


@pytest.fixture
def job(publish, prefix):
    publish()

    def job(kind, *flags, options="", command=("true",), check=True):
        (prefix.path / "site.toml").write_text(SITE.format(kind=kind, options=options))
        return hvdkit("job", "--prefix", prefix.path, *flags, "--", *command, env={"PATH": "/nowhere"}, check=check)

    return job


def directives(done):
    return [line.split(" ", 1)[1] for line in done.stdout.splitlines() if line.startswith(("#SBATCH", "#PBS"))]


FLAGS = ["--name=fit", "--account=bio", "--mem=2g", "--gpus-per-node=2", "--ranks-per-node=4", "--array=0-9:3%2"]
FLAGS += ["--output={index}.log", "--requeue", "--signal-before=5m"]


def test_each_flag_for_slurm(job):
    assert set(directives(job("slurm", *FLAGS, "--constraint=a100", "--directive", "--qos long"))) == {
        *("--job-name=fit", "--nodes=1", "--ntasks-per-node=4", "--cpus-per-task=8", "--time=1:00:00"),
        *("--partition=gpu", "--gres=gpu:2", "--mem=2048M", "--account=bio", "--output=%a.log", "--constraint=a100"),
        *("--array=0-9:3%2", "--signal=B:USR1@300", "--requeue", "--open-mode=append", "--qos long"),
        "--distribution=block:block",
    }


def test_each_flag_for_pbs(job):
    assert set(directives(job("pbs", *FLAGS, "--constraint=model=a100", "--directive", "#PBS -m ae"))) == {
        *("-N fit", "-l select=1:mpiprocs=4:ncpus=32:ngpus=2:mem=2048mb:model=a100", "-l walltime=1:00:00", "-q gpu"),
        *("-l place=scatter:excl", "-A bio", "-o '^array_index^.log'", "-j oe", "-J 0-9:3%2", "-r y", "-m ae"),
    }


def test_some_of_a_nodes_gpus_come_with_their_share_of_cores_and_memory(job):
    expected = {"--gres=gpu:1", "--ntasks-per-node=1", "--cpus-per-task=16", "--mem=102400M"}
    assert expected <= set(directives(job("slurm", "--gpus-per-node=1")))


@pytest.mark.parametrize(
    ("options", "flag", "about", "expected"),
    [
        ("--mem-per-cpu=2G", "--mem=1G", "--mem", ["--mem=1024M"]),
        ("-A chemistry", "--account=bio", "--account -A", ["--account=bio"]),
        ("--gres=gpu:a100:4,nvme:8", "--gpus-per-node=2", "--gres", ["--gres=gpu:a100:2,nvme:8"]),
        ("--gpus-per-node h100:4", "--gpus-per-node=2", "--g", ["--gpus-per-node h100:2"]),
        ("--gres=gpu:a100:4", "--gpus-per-node=0", "--g", []),
        ("-C ib", "--constraint=a100|h100", "'--constraint -C", ["'--constraint=ib&(a100|h100)'"]),
        ("-C ib", "--constraint=[rack1|rack2]", "'--constraint -C", ["'--constraint=ib&[rack1|rack2]'"]),
        ("", "--directive=--mem-per-gpu=9G", "--mem", ["--mem-per-gpu=9G"]),
    ],
)
def test_a_flag_wins_over_the_sites_option(job, options, flag, about, expected):
    lines = directives(job("slurm", "--partition=gpu", flag, options=options))
    assert [line for line in lines if line.startswith(tuple(about.split()))] == expected


@pytest.mark.parametrize(
    ("kind", "flags", "message"),
    [
        ("slurm", ["--gpus-per-node=5"], "have 4 GPUs"),
        ("slurm", ["--ranks-per-node=9"], "have 8 cores"),
        ("slurm", ["--mem=64"], "with its unit"),
        ("slurm", ["--array=all"], "such as 0-9"),
        ("slurm", ["--account="], "takes a value"),
        ("slurm", ["--name=a\nreboot"], "line break"),
        ("slurm", ["--directive=-N 4"], "Set it with --nodes"),
        ("slurm", ["--directive=qos=long"], "is no option"),
        ("slurm", ["--directive=--exclusive", "--directive=qos=long"], "is no option"),
        ("slurm", ["--directive=--comment='a"], "closing quotation"),
        ("slurm", ["--requeue", "--time=2m"], "longer --time"),
        ("pbs", ["--name=a b"], "letters, digits"),
        ("pbs", ["--array=1,2"], "a range"),
        ("pbs", ["--constraint=ib"], "ib=true"),
        ("pbs", ["--output=%j.log"], "Slurm's patterns"),
        ("pbs", ["--directive=-l walltime=1:00"], "Set it with --time"),
        ("local", ["--requeue"], "--requeue is for Slurm and PBS"),
    ],
)
def test_what_cant_work_is_refused(job, kind, flags, message):
    done = job(kind, *flags, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_options_in_a_users_text_are_only_text(job):
    comment = "--directive=--comment='train.py -p 0.1 -A 2 --mem=3'"
    lines = directives(job("slurm", "--partition=gpu", comment))
    assert {"--partition=gpu", "--account=physics", "--mem=409600M"} <= set(lines)


@pytest.mark.parametrize(
    ("options", "flags"), [("-V", ["--constraint=ib=true"]), ("", ["--directive=-V", "--directive=ib=true"])]
)
def test_a_resource_is_not_taken_for_the_value_of_the_switch_before_it(job, options, flags):
    lines = directives(job("pbs", "--partition=gpu", *flags, options=options))
    assert "-V" in lines
    assert lines[1].endswith(":ib=true")


def test_a_log_in_the_home_folder_gets_its_full_path(job):
    """A shell leaves the ~ in --output=~/a.log alone, and so does Slurm."""
    assert "--output=/root/a.log" in directives(job("slurm", "--output=~root/a.log"))


def test_an_index_without_an_array_is_warned_of(job):
    assert "only with --array" in job("slurm", "--directive=--array=1-2", command=["a", "{index}"]).stderr


def test_a_log_that_would_be_lost_is_warned_of(job, tmp_path):
    assert "Make the folder" in job("slurm", f"--output={tmp_path}/logs/a.log").stderr
    assert "All tasks" in job("slurm", f"--output={tmp_path}/a.log", "--array=1-2").stderr
    assert "warning" not in job("slurm", f"--output={tmp_path}/%A-%a.log", "--array=1-2").stderr


@pytest.mark.parametrize(("kind", "option"), [("slurm", "--label"), ("pbs", "--tag-output"), ("local", "--tag-output")])
def test_lines_are_labelled_unless_that_is_turned_off(job, kind, option):
    assert option in job(kind).stdout.split()
    assert option not in job(kind, "--no-label").stdout.split()


def test_only_an_array_fills_in_the_index(job):
    assert job("pbs", "--array=1-2", command=["a", "$x{index}"]).stdout.endswith(" a '$x'\"$PBS_ARRAY_INDEX\"\n")
    assert job("pbs", command=["a", "{index}"]).stdout.endswith(" a '{index}'\n")


def test_a_launcher_in_the_command_is_warned_of(job):
    assert "each would run its own horovodrun" in job("slurm", command=["horovodrun", "-np", "2", "a"]).stderr
