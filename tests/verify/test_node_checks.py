"""The checks of a node's hardware: the ranks' own code, calling a stand-in for NVML and reading a made-up /sys."""

import contextlib
import ctypes
import itertools
from types import SimpleNamespace

import numpy
import pytest

from checks.judge.launch import Launch
from checks.judge.node_gpus import EXACT_PRODUCTS
from checks.judge.nodes import CHECKS, node_verdicts
from checks.programs import hardware, nvml, sweep, sysfs
from hvdkit.results.nodes import FAULT_BY_CHECK
from support import on_stand_in_gpus, stand_in_gpus
from support.stand_in_gpus import FAR_CPU, FAULTS, HEALTHY, PORT

NCCL, NO_GPUDIRECT = HEALTHY["nccl"], FAULTS["gpudirect"]["nccl"]
FAST = {f"{PORT}/rate": "200 Gb/sec (4X HDR)"}
NVSWITCH = {"gpu0/nvlinks_end_at": 2, "gpu1/nvlinks_end_at": 2}
EIGHT_LANES = {"gpu0/lanes": 8, "gpu1/lanes": 8}
SLOT = "sys/bus/pci/devices/max_link_width"  # a real device's folder is a link into that of its slot
MATRICES = {datatype: numpy.array(hardware.matrices(datatype)) for datatype in hardware.LARGEST_ENTRY}


class OnNumpy:
    def __init__(self, node, gpu):
        self.hvd = SimpleNamespace(local_rank=lambda: gpu)
        self.values = lambda tensor: on_stand_in_gpus.as_its_gpu_computes(node, gpu, tensor.tolist())
        self.tensor, self.equal = numpy.array, numpy.array_equal

    def cast(self, tensor, datatype):
        return tensor.astype("float32")  # NumPy multiplies float16 slowly

    def stacked(self, matrix, copies):
        return numpy.tile(matrix, (2, 1))


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return ctypes.CDLL(stand_in_gpus.driver(tmp_path_factory.mktemp("driver")) / "libcuda.so.1")


@pytest.fixture
def judge(driver, tmp_path, monkeypatch):
    """Two nodes, of which the second has these changes. Returns each node's verdicts that are no pass."""
    monkeypatch.setattr(ctypes, "CDLL", lambda name: driver)
    monkeypatch.setattr(hardware, "SECONDS", 0)
    monkeypatch.setattr(hardware, "matrices", MATRICES.get)

    def rank_on(node, rank, options, reached, fails):
        report = {"host": f"{node.name}.example", "rank": rank}
        evidence = SimpleNamespace(options=options, record=lambda **facts: report.update(facts), stage=str)
        monkeypatch.setenv("STAND_IN_NODE", str(node))
        monkeypatch.setattr(sysfs, "ROOT", node / "sys")
        with contextlib.suppress(RuntimeError), hardware.examined(OnNumpy(node, rank % 2), evidence):
            on_stand_in_gpus.let_time_pass(node)
            if fails:
                raise RuntimeError
            seconds, tcp = 1.5e9 / reached, 1e9 * (options["network"] == "ethernet")
            report["exchanges"] = [{"bytes": 10**9, "seconds": [3 * seconds, seconds], "tcp_bytes": tcp}]
        return report

    def judge(changes=None, everywhere=None, reached=20e9, fails=False, **options):
        options = {"nodes": 2, "ranks": 4, "device": "gpu", "network": "IB", "examine_nodes": True} | options
        nodes = [
            stand_in_gpus.write_node(tmp_path / name, FAST, everywhere or {}, own or {})
            for name, own in (("a", None), ("b", changes))
        ]
        reports = [rank_on(nodes[rank // 2], rank, options, reached, fails) for rank in range(4)]
        log = "".join(on_stand_in_gpus.nccl_log(nodes[rank // 2], "ab"[rank // 2], rank) for rank in range(4))
        verdicts = node_verdicts(Launch(options, reports, nccl_log=log * (options["device"] == "gpu")))
        judge.reasons = " ".join(each["reason"] for each in verdicts if each["result"] != "pass")
        assert len(verdicts) == (18 if options["device"] == "gpu" else 4)
        return {(each["node"][1], each["name"]): each["result"] for each in verdicts if each["result"] != "pass"}

    return judge


def on_both(name, result):
    return {("a", name): result, ("b", name): result}


def test_healthy_nodes_pass_every_check(judge):
    assert judge() == {}
    assert set(CHECKS) == set(FAULT_BY_CHECK) == {*FAULTS, "bandwidth"}


@pytest.mark.parametrize(
    ("check", "changes", "said"),
    [
        ("gpu-bits", FAULTS["gpu-bits"], "0000:1B:00.0"),
        ("gpu-memory", FAULTS["gpu-memory"], "uncorrectable"),
        ("gpu-memory", {"gpu0/corrected": "rising"}, "0000:0B:00.0"),
        ("gpu-memory", {"gpu1/remap_pending": 1}, "wait to be remapped"),
        ("gpu-memory", {"gpu1/remap_failed": 1}, "couldn't be remapped"),
        ("gpu-memory", {"gpu1/remap_pending": None, "gpu1/retire_pending": 1}, "retired"),
        ("gpu-memory", {"gpu0/corrected": None, "gpu1/corrected": "rising"}, "0000:1B:00.0"),
        ("gpu-clocks", FAULTS["gpu-clocks"], "heat"),
        ("gpu-clocks", {"gpu0/throttle": 0x80}, "power brake"),
        ("gpu-pcie", FAULTS["gpu-pcie"], "4 of its 16"),
        ("gpu-socket", FAULTS["gpu-socket"], "rank 3"),
        ("link-errors", FAULTS["link-errors"], "symbol_error (38)"),
        ("link-errors", {"gpu1/nvlink_crc": "rising"}, "NVLink CRC"),
        ("link-errors", {"gpu1/replays": "rising"}, "PCIe replays"),
        ("nvlink", FAULTS["nvlink"], "SHM"),
        ("nvlink", {"gpu1/nvlinks": 3}, "3 NVLinks"),
        ("nvlink", NVSWITCH | {"gpu1/nvlinks": 0}, "0 NVLinks"),
        ("link-errors", {f"during/{PORT}/state": "1: DOWN"}, "went down"),
        ("gpudirect", FAULTS["gpudirect"], "nvidia-peermem"),
        ("gpudirect", {"nccl": NCCL.replace("/GDRDMA", "")}, "other nodes"),
    ],
)
def test_a_fault_fails_its_own_check_on_its_own_node(judge, check, changes, said):
    assert judge(changes, bandwidth=1e9) == {("b", check): "fail"}
    assert said in judge.reasons


@pytest.mark.parametrize(
    ("check", "everywhere", "said"),
    [
        ("gpu-memory", {"gpu1/corrected": None}, "Not Supported"),
        ("gpu-memory", {"gpu1/remap_pending": None}, "RetiredPages"),
        ("link-errors", {"gpu1/nvlink_crc": None}, "NvLinkErrorCounter"),
        ("gpu-pcie", {"gpu0/c2c": 1, "gpu0/lanes": 1}, "C2C"),  # Grace Hopper
        ("gpu-socket", {"sys/bus/pci/devices/0000:1b:00.0/local_cpulist": None}, "kernel"),
        ("gpu-socket", {f"sys/bus/pci/devices/0000:{gpu}b:00.0/local_cpulist": FAR_CPU for gpu in "01"}, "evenly"),
        ("gpu-pcie", EIGHT_LANES, "slot"),  # as in a virtual machine
        ("gpu-bits", {"gpu0/flips_a_bit": 1, "gpu1/flips_a_bit": 1}, "framework"),
        ("nvlink", {"gpu0/nvlinks": None, "gpu1/nvlinks": None, **FAULTS["nvlink"]}, "joins none"),
        ("nvlink", {"nccl": FAULTS["nvlink"]["nccl"] + "NCCL_P2P_DISABLE set by environment to 1"}, "NCCL_P2P_DISABLE"),
        ("gpudirect", {"nccl": NCCL.replace("/GDRDMA", "")}, "too far"),
        ("gpudirect", {"nccl": NO_GPUDIRECT + "NCCL_NET_GDR_LEVEL set by environment to LOC"}, "=LOC"),
        ("gpudirect", {"nccl": NO_GPUDIRECT.replace("network IB", "network Socket")}, "no network with RDMA"),
        ("bandwidth", {f"{PORT}/rate": None}, "no network port"),
    ],
)
def test_what_cant_be_read_or_isnt_there_is_skipped_with_the_reason(judge, check, everywhere, said):
    assert judge(everywhere=everywhere) == on_both(check, "skip")
    assert said in judge.reasons


@pytest.mark.parametrize(
    "everywhere",
    [
        {"during/gpu0/corrected": 6, "during/gpu0/replays": 11, "during/gpu0/nvlink_crc": 57},
        {f"during/{PORT}/counters/symbol_error": 3},
        {f"during/{PORT}/counters/symbol_error": 0, "during/gpu0/corrected": 0},  # someone has reset them
        EIGHT_LANES | {SLOT: 8},
        {"gpu1/nvlinks": 5},  # a part of a mesh of eight
        {"gpu0/throttle": 0x1 | 0x2 | 0x4},  # idle, the site's clocks and its power cap
    ],
)
def test_what_healthy_hardware_shows_is_no_fault(judge, everywhere):
    assert judge(everywhere=everywhere) == {}


@pytest.mark.parametrize(
    ("check", "everywhere"), [("gpu-pcie", EIGHT_LANES | {SLOT: 16}), ("nvlink", NVSWITCH | {"gpu1/nvlinks": 3})]
)
def test_a_fault_that_all_nodes_have_is_still_one(judge, check, everywhere):
    assert judge(everywhere=everywhere) == on_both(check, "fail")


def test_a_slowdown_of_one_moment_is_no_fault(judge, monkeypatch):
    samples = itertools.cycle([["a hardware slowdown"], *[[]] * 7])
    monkeypatch.setattr(nvml.Gpu, "slowdowns", lambda gpu: next(samples))
    assert judge() == {}


def test_a_site_can_say_that_its_ports_have_no_gpudirect(judge, monkeypatch):
    """NCCL doesn't log the variable where no port offers it."""
    monkeypatch.setenv("NCCL_NET_GDR_LEVEL", "LOC")
    assert judge(everywhere=FAULTS["gpudirect"]) == on_both("gpudirect", "skip")


def test_the_largest_message_leaves_room_on_a_small_gpu(judge, monkeypatch):
    monkeypatch.setattr(sweep, "time_allreduce", lambda _, __, size, repeats: {"bytes": size, "seconds": [0]})
    monkeypatch.setattr(sweep, "sum_over_ranks", lambda _, value: value)
    framework = SimpleNamespace(hvd=SimpleNamespace(size=lambda: 1))
    assert sweep.fill_the_link(framework, SimpleNamespace(options={"device": "gpu"}))[-1]["bytes"] == 256 << 20


def test_without_nvml_the_other_checks_still_run(judge, driver, monkeypatch):
    load = ctypes.cdll.LoadLibrary
    monkeypatch.setattr(ctypes, "CDLL", lambda name: driver if "cuda" in name else load(f"/nowhere/{name}"))
    skipped = {"gpu-memory", "gpu-clocks", "gpu-pcie", "link-errors", "nvlink"}
    assert judge(FAULTS["gpu-bits"]) == {("b", "gpu-bits"): "fail"} | {(n, c): "skip" for n in "ab" for c in skipped}
    assert "libnvidia-ml.so.1" in judge.reasons


def test_a_run_that_fails_still_shows_the_gpu_that_broke_it(judge):
    assert judge(FAULTS["gpu-memory"], fails=True) == {("b", "gpu-memory"): "fail", **on_both("bandwidth", "skip")}


def test_a_gpu_whose_product_varies_is_named(judge, monkeypatch):
    monkeypatch.setattr(OnNumpy, "stacked", lambda self, matrix, copies: numpy.vstack([matrix, matrix + 1]))
    assert judge() == on_both("gpu-bits", "fail")
    assert "each time" in judge.reasons


def test_the_products_are_exact_in_their_types():
    for datatype, (left, right) in MATRICES.items():
        assert (abs(left) @ abs(right)).max() <= 2 ** (numpy.finfo(datatype).nmant + 1)
        assert hardware.digest((left @ right).tolist()) == EXACT_PRODUCTS[datatype]


def ports(*rates):
    names = [f"sys/class/infiniband/mlx5_{number}/ports/1" for number in range(len(rates))]
    return {f"{name}/state": "4: ACTIVE" for name in names} | {
        f"{name}/rate": f"{rate} Gb/sec" for name, rate in zip(names, rates, strict=True)
    }


def ethernet(name, megabits, received):
    files = {"device/vendor": 1, "operstate": "up", "speed": megabits, "statistics/rx_bytes": 0}
    traffic = {f"during/sys/class/net/{name}/statistics/rx_bytes": received}
    return {f"sys/class/net/{name}/{file}": value for file, value in files.items()} | traffic


@pytest.mark.parametrize(
    ("everywhere", "options", "least"),
    [
        (ports(200), {}, 25e9 / 3),
        (ports(400, 400, 100), {}, 100e9 / 3),
        (ports(200, 200, 200), {}, 50e9 / 3),  # a port for each of two ranks
        ({f"{PORT}/state": "1: DOWN", **ethernet("hsn0", 200_000, 0)}, {}, 25e9 / 3),
        (ports(200, 200, 400) | {"nccl": f"{NCCL}NET/IB : Using [0]mlx5_1:1/IB [RO]; OOB ib0"}, {}, 25e9 / 3),
        (ports(200), {"bandwidth": 22e9}, 22e9),
        (ports(200), {"device": "cpu"}, 250e6),
        (
            ethernet("eth0", 1000, 10**10) | ethernet("eth1", 100_000, 5),
            {"device": "cpu", "network": "ethernet"},
            125e6 / 3,
        ),
    ],
)
@pytest.mark.parametrize("share", [1.01, 0.99])
def test_bandwidth_is_held_to_the_partitions_word_or_to_the_ports(judge, everywhere, options, least, share):
    found = judge(everywhere=everywhere, reached=least * share, **options)
    assert {key: result for key, result in found.items() if key[1] == "bandwidth"} == (
        {} if share > 1 else on_both("bandwidth", "fail")
    )


def test_a_port_that_carried_none_of_the_data_sets_no_bar(judge):
    found = judge(everywhere=ethernet("eth0", 10_000, 5), reached=1e6, device="cpu", network="ethernet")
    assert found == on_both("bandwidth", "skip")
