"""What `hvdkit detect` makes of schedulers' answers. These are stand-ins; tests/jobs has the real schedulers."""

import json

import pytest
import tomlkit
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hvdkit.site.draft import draft_scheduler
from hvdkit.site.model import Site
from hvdkit.site.schedulers.find import scheduler_named
from hvdkit.verify.reframe_process import SubmittedJobs
from support.commands import hvdkit, refusal
from support.machine import write_program
from support.schedulers import slurm_answers, slurm_node, stand_in_commands

PBS = {"qsub": "", "qstat --version": "pbs_version = 2022.1.1\n"}
TORQUE_TABLE = """\
Queue              Max    Tot   Ena   Str   Que   Run   Hld   Wat   Trn   Ext T   Cpt
----------------   ---   ----    --    --   ---   ---   ---   ---   ---   --- -   ---
main                 0      7   yes   yes     2     5     0     0     0     0 E     0
feed                 0      0   yes   yes     0     0     0     0     0     0 R     0
gone                 0      0    no   yes     0     0     0     0     0     0 E     0
"""
PBS_TABLE = """\
Queue              Max   Tot Ena Str   Que   Run   Hld   Wat   Trn   Ext Type
---------------- ----- ----- --- --- ----- ----- ----- ----- ----- ----- ----
main                 0     1 yes yes     0     1     0     0     0     0 Exe*
a-very-long-nam*     0     0 yes yes     0     0     0     0     0     0 Exe*
"""


class Draft:
    def __init__(self, done):
        content, self.notes = json.loads(done.stdout), done.stderr
        self.kind, self.partitions = content["scheduler"]["kind"], content.get("partition", {})
        Site.model_validate(tomlkit.parse(tomlkit.dumps(content)).unwrap())


@pytest.fixture
def detect(tmp_path):
    def detect(answers, **variables):
        env = {"PATH": stand_in_commands(tmp_path, answers), "LMOD_CMD": None, "MODULES_CMD": None, **variables}
        return Draft(hvdkit("detect", "--json", env=env))

    return detect


def pbs_records(heading, records):
    return "".join(
        f"{heading}{name}\n" + "".join(f"    {line.replace('=', ' = ')}\n" for line in lines.split(" ")) + "\n"
        for name, lines in records.items()
    )


@pytest.mark.parametrize(
    ("gres", "gpus"),
    [
        ("gpu:4", 4),
        ("gpu:h200:4(S:0),vram:no_consume:141G", 4),
        ("gpumem:a100:no_consume:80G,gpu:a100:2(S:0-1)", 2),
        ("gpu:l40s:2(S:0,1),shard:l40s:16(S:0,1),mps:200", 2),
        ("gpu:v100:no_consume:4(S:0-1)", 4),
        ("gpu:no_consume:3", 3),
        ("gpu:2080:8", 8),
        ("gpu:p100:1(S:0),gpu:a30:2(S:1)", 3),
        ("(null)", 0),
    ],
)
def test_only_whole_gpus_are_counted(detect, gres, gpus):
    assert detect(slurm_answers(f"p*|8|{gres}\n")).partitions["p"].get("gpus_per_node", 0) == gpus


def test_mig_slices_are_neither_counted_nor_granted_in_place_of_a_gpu(detect):
    draft = detect(slurm_answers("cut|32|gpu:nvidia_h100_2g.20gb:6(S:0)\nhalf|32|gpu:h100:2(S:0),gpu:1g.10gb:7\n"))
    assert draft.partitions == {
        "cut": {"cores_per_node": 32},
        "half": {"cores_per_node": 32, "gpus_per_node": 2, "gpu_request": ["--gres=gpu:h100:{gpus}"]},
    }
    assert "The MIG slices of cut" in draft.notes


def test_each_kind_of_node_has_an_entry(detect):
    rows = "acc|96|gpu:h100:8\nacc|16|gpu:t4:1\nall*|64|gpu:4\nall*|48|(null)\nall*|40|(null)\n"
    draft = detect(slurm_answers(rows))
    assert list(draft.partitions.items()) == [
        ("all", {"cores_per_node": 40}),
        ("all-4gpu", {"queue": "all", "cores_per_node": 64, "gpus_per_node": 4}),
        ("acc", {"cores_per_node": 16, "gpus_per_node": 1, "gpu_request": ["--gres=gpu:t4:{gpus}"]}),
        (
            "acc-h100",
            {"queue": "acc", "cores_per_node": 96, "gpus_per_node": 8, "gpu_request": ["--gres=gpu:h100:{gpus}"]},
        ),
    ]
    assert "The nodes of all have 40 to 48 cores" in draft.notes


@pytest.mark.parametrize(
    ("node", "partition", "config", "expected"),
    [
        ((1, 64, 128, 491520, "CPUEfctv=112 CoreSpecCount=8"), "", "", (56, 2, "480G")),
        ((2, 28, 56, 126000, "CoreSpecCount=2 MemSpecLimit=6000"), "", "", (54, 1, "120000M")),
        ((2, 32, 64, 4096, "ThreadsPerCore=2"), "", "", (64, 1, "4G")),
        ((2, 16, 64, 4096), "MaxCPUsPerNode=32", "", (16, 2, "2G")),
        ((1, 8, 8, 65536), "MaxMemPerNode=32768", "MaxMemPerCPU = 1024", (8, 1, "32G")),
        ((1, 8, 8, 65536), "MaxMemPerNode=UNLIMITED", "MaxMemPerCPU = 1024", (8, 1, "8G")),
        ((1, 8, 8, 1), "", "", (8, 1, "none")),
        ((1, 8, 8, 65536), "", "SelectTypeParameters = CR_CORE", (8, 1, "none")),
        ((1, 8, 8, 65536), "DefMemPerCPU=100", "SelectTypeParameters = CR_CORE", (8, 1, "64G")),
    ],
)
def test_cores_and_memory_are_those_that_a_job_can_have(detect, node, partition, config, expected):
    answers = slurm_answers(f"p*|{node[2]}|(null)\n", slurm_node("x,p", *node), f"PartitionName=p {partition}", config)
    found = detect(answers).partitions["p"]
    assert (found["cores_per_node"], found.get("threads_per_core", 1), found["memory_per_node"]) == expected


def test_partitions_that_wouldnt_run_the_checks_are_left_out_with_the_reason(detect):
    settings = {
        "own": "AllowAccounts=lab2",
        "old": "State=INACTIVE",
        "course": "ReqResv=YES",
        "main": "AllowGroups=hpc",
    }
    rows = "own|8|(null)\nold|8|(null)\ncourse|8|(null)\nmain*|8|(null)\nsoon|0|(null)\nfree|8|(null)\n"
    draft = detect(slurm_answers(rows, partitions="".join(f"PartitionName={n} {s}\n" for n, s in settings.items())))
    assert list(draft.partitions) == ["main", "free"]
    for note in (
        "own: it takes jobs only from these accounts: lab2",
        "old: its state is INACTIVE",
        "soon: it has no nodes",
    ):
        assert f"Left out {note}" in draft.notes
    assert "Check that you can use main" in draft.notes


def test_a_gpu_partition_without_gres_gets_a_hint(detect):
    assert 'gpu_request = "none"' in detect(slurm_answers("gpu-a100|128|(null)\n")).notes


def test_what_cant_be_interpreted_is_named(detect, tmp_path):
    draft = detect(slurm_answers("CLUSTER: west\nok|4|gpu:a100:many\n"))
    assert list(draft.partitions) == ["ok"]
    assert "'CLUSTER: west'" in draft.notes
    assert "'gpu:a100:many'" in draft.notes
    write_program(tmp_path / "sinfo", "echo 'Unable to contact slurm controller' >&2; exit 1")
    assert "Unable to contact slurm controller" in detect({}).notes


def test_pbs_queues_are_those_that_take_jobs_and_have_their_nodes_sizes(detect):
    on = "enabled=True started=True"
    queues = {
        "workq": "enabled=False started=False",
        "inner": f"{on} from_route_only=True",
        "R42": on,
        "theirs": f"{on} acl_user_enable=True acl_users=somebody@*",
        "accelerated-and-preemptable": f"{on} default_chunk.ncpus=32 default_chunk.ngpus=4",
        "short": f"{on} default_chunk.ncpus=1",
        "entry": f"{on} queue_type=Route route_destinations=other,in\n\tner",
    }
    socket = "resources_available.host=a resources_available.ncpus=24 resources_available.mem=100663296kb queue=inner"
    vnodes = {"a": "resources_available.host=a", "a[0]": socket, "a[1]": socket, "b": "resources_available.ncpus=8"}
    answers = {
        "qstat -Qf": pbs_records("Queue: ", queues),
        "qstat -Bf": pbs_records("Server: ", {"head": "default_queue=entry"}),
        "pbsnodes": pbs_records("", vnodes),
    }
    draft = detect(PBS | answers)
    assert list(draft.partitions.items()) == [
        ("entry", {"cores_per_node": 48, "memory_per_node": "192G"}),
        ("accelerated-and-preemptable", {"cores_per_node": 32, "gpus_per_node": 4}),
        ("short", {"cores_per_node": 8}),
    ]
    assert all(f"Left out {name}: " in draft.notes for name in ("workq", "inner", "R42", "theirs"))


def test_a_qstat_that_knows_only_its_table_is_still_read(detect):
    torque = detect({"qsub": "", "qstat": TORQUE_TABLE})
    assert (torque.kind, list(torque.partitions)) == ("torque", ["main", "feed"])
    pbs = detect({"qsub": "", "qstat": PBS_TABLE})
    assert (pbs.kind, list(pbs.partitions)) == ("pbs", ["main"])
    assert "a-very-long-nam*" in pbs.notes


@pytest.mark.parametrize(
    ("answers", "kind", "title"),
    [
        ({"qsub": "", "qstat --version": "Version: 6.1.3\nCommit: 9a2\n"}, "torque", "Torque"),
        ({"qsub": "", "qstat": "UGE 8.6.7\nusage: qstat [options]\n"}, "gridengine", "Grid Engine"),
        ({"qsub": "", "qstat": "OGS/GE 2011.11p1\nusage: qstat [options]\n"}, "gridengine", "Grid Engine"),
        ({"bsub -V": "IBM Spectrum LSF 10.1.0.13 build 601088\n"}, "lsf", "LSF"),
        ({"flux version": "commands:\t0.68.0\nlibflux-core:\t0.68.0\n", "sbatch": "a wrapper"}, "flux", "Flux"),
    ],
)
def test_other_schedulers_are_named_with_the_ways_to_verify_there(detect, answers, kind, title):
    draft = detect(answers)
    assert draft.kind == kind
    assert f"hvdkit doesn't submit jobs to {title}" in draft.notes
    assert "hvdkit verify --nodes" in draft.notes
    assert "reframe -c" in draft.notes


def test_a_commands_name_alone_makes_no_scheduler(detect):
    assert detect({"flux": "flux: v2.3.0\n"}).kind == "local"
    draft = detect({"qsub": "", "qstat": "NQSV R1.04\n"})
    assert draft.kind == "local"
    assert "can't tell which scheduler" in draft.notes
    assert "NQSV R1.04" in draft.notes


def test_of_two_schedulers_the_one_whose_job_this_is_wins(detect):
    both = slurm_answers("") | {"flux version": "libflux-core:\t0.68.0\n", "qsub": "", "qstat": TORQUE_TABLE}
    assert detect(both).kind == "slurm"
    draft = detect(both, FLUX_URI="local:///run/flux")
    assert draft.kind == "flux"
    assert "and also Slurm" in draft.notes


def test_inside_a_job_its_scheduler_needs_no_command_on_path(detect):
    assert detect({"sbatch": ""}, PE_HOSTFILE="/spool/pe_hostfile").kind == "gridengine"
    assert detect(PBS, PBS_JOBID="7.head").kind == "pbs"


def test_any_answer_gives_a_draft_that_loads(tmp_path, monkeypatch):
    pieces = ["p", "*", "|", "0", "12", "9" * 30, "gpu", ":", ",", "(", "\n", " ", "=", " = ", "²", "\nQueue: q\n  "]
    pieces += ["\np|4|", "\nNodeName=n Partitions=p CPUTot=4 ", "CoreSpecCount=", "Sockets=", "MaxCPUsPerNode=", "{x}"]
    monkeypatch.setenv("PATH", str(tmp_path))

    @settings(derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.sampled_from(pieces), max_size=20).map("".join), st.booleans())
    def check(text, slurm):
        pbs = {"sbatch": "", **PBS, "qstat": text, "pbsnodes": text}
        stand_in_commands(tmp_path, slurm_answers(text, text, text, text) if slurm else pbs)
        partitions = draft_scheduler([])[1]
        Site.model_validate({"partition": {name: entry.model_dump() for name, entry in partitions.items()}})

    check()


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("memory_per_node = 480", "a size with its unit"),
        ('memory_per_node = "0G"', "a size with its unit"),
        ('gpu_request = "--gpus={count}"', "write {gpus}"),
        ("gpu_request = 4", "expected options"),
    ],
)
def test_a_bad_request_in_the_site_file_is_refused(tmp_path, line, said):
    (tmp_path / "site.toml").write_text(f"[partition.p]\n{line}\n")
    assert said in refusal("plan", "--site", tmp_path / "site.toml")


@pytest.mark.parametrize("variable", ["SINFO_PARTITION", "SQUEUE_USERS", "SCANCEL_PARTITION", "SACCT_FEDERATION"])
def test_a_users_filters_for_slurms_commands_reach_none_that_hvdkit_runs(tmp_path, monkeypatch, variable):
    for command in ("sinfo", "squeue", "scancel", "sacct", "scontrol"):
        write_program(tmp_path / command, f'echo "{command}:${variable}" >> {tmp_path}/seen')
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv(variable, "mine")
    slurm = scheduler_named("slurm")
    slurm.survey(), slurm.node_states(None), slurm.reframe_backend(), slurm.active_jobs()
    submitted = SubmittedJobs(tmp_path, slurm)
    submitted.note("7", is_local=False)
    submitted.cancel()
    assert set((tmp_path / "seen").read_text().split()) == {"sinfo:", "squeue:", "scancel:", "sacct:", "scontrol:"}


@pytest.mark.parametrize("of_the_site", ["--exclude=n[1-2]", "--exclude 'n[1-2]'", "-x n1,n2"])
def test_nodes_to_avoid_join_those_that_the_site_excludes(of_the_site):
    directives = scheduler_named("slurm").directives_avoiding({"n3"}, [of_the_site, "--exclusive"])
    assert directives == ["--exclusive", "--exclude=n[1-3]"]
