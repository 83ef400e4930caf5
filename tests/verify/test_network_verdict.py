"""The verdict on the fast network. No NCCL ran here: the log lines follow the formats in the sources of NCCL 2.30,
nccl-rdma-sharp-plugins (HPC-X's plug-in) and aws-ofi-nccl 1.7 and 1.21."""

import pytest

from checks.judge import gpu, network
from checks.judge.claims import Failed, Skipped
from checks.judge.launch import Launch

IB_DEVICES = "NET/IB : Using [0]mlx5_0:1/IB/SHARP [RO]; OOB ib0:10.0.0.1<0>"
BUILT_IN = [IB_DEVICES, "Using network IB"]
SOCKETS = ["NET/IB : No device found.", "NET/Socket : Using [0]eth0:10.0.0.1<0>", "Using network Socket"]


def hpcx(name):
    return ["P2P plugin v11 IBext_v11", IB_DEVICES, f"Using network {name}"]


def libfabric(provider, name="Libfabric"):
    return [f"NET/OFI Selected provider is {provider}, fabric is {provider} (found 4 nics)", f"Using network {name}"]


def old_libfabric(provider):
    return [f"NET/OFI Selected Provider is {provider} (found 1 nics)", "Using network AWS Libfabric"]


def log(*hosts, timestamp=""):
    return "".join(
        f"{timestamp}n{node}:152:386 [0] NCCL INFO {line}\n" for node, lines in enumerate(hosts) for line in lines
    )


@pytest.mark.parametrize(
    ("site", "lines", "chosen"),
    [
        ("InfiniBand", BUILT_IN, "IB"),
        ("IB", hpcx("NCCL RDMA Plugin v8"), "NCCL RDMA Plugin v8"),
        ("HDR200", hpcx("NCCL RDMA Plugin v11"), "NCCL RDMA Plugin v11"),
        ("NDR InfiniBand 400G", hpcx("IBext_v8"), "IBext_v8"),
        ("RoCEv2 100GbE", hpcx("UCX-UCT"), "UCX-UCT"),
        ("infiniband", libfabric("verbs;ofi_rxm"), "Libfabric over verbs;ofi_rxm"),
        ("EFA", libfabric("efa"), "Libfabric over efa"),
        ("slingshot11", old_libfabric("cxi"), "AWS Libfabric over cxi"),
        ("Slingshot-11", libfabric("cxi", "OFI"), "OFI over cxi"),
        ("Slingshot 10", BUILT_IN, "IB"),
        ("Slingshot 100G", libfabric("cxi"), "Libfabric over cxi"),
        ("Slingshot 10 (100G)", BUILT_IN, "IB"),
        ("RoCE", ["Using network SPCX"], "SPCX"),
        ("infiniband", ["Using network SPCX"], "SPCX"),
        ("Spectrum-X Ethernet", ["Using network SPCX"], "SPCX"),
        ("RoCE", ["Using network A Vendor's Next Plugin"], "A Vendor's Next Plugin"),
        ("Omni-Path", libfabric("opx"), "Libfabric over opx"),
        ("efa", [*libfabric("efa")[:1], "NET/OFI Using transport protocol RDMA", "Using network OFI"], "OFI over efa"),
        ("100GbE", SOCKETS, "Socket"),
        ("IPoIB", SOCKETS, "Socket"),
        ("ethernet", libfabric("tcp"), "Libfabric over tcp"),
    ],
)
def test_a_healthy_network_passes(site, lines, chosen):
    assert gpu.judge_nccl_log(log(lines, lines), site, 2) == f"NCCL chose {chosen}"


@pytest.mark.parametrize(
    ("site", "second_node", "said"),
    [
        ("IB", SOCKETS, r"fell back to sockets on n1, where the site expects IB \(NET/IB : No device found"),
        ("100 Gb/s RoCE Ethernet", SOCKETS, "fell back to sockets on n1"),
        ("Spectrum-X Ethernet", SOCKETS, "fell back to sockets on n1"),
        ("SpectrumX 400GbE", SOCKETS, "fell back to sockets on n1"),
        ("Ultra Ethernet", SOCKETS, "fell back to sockets on n1"),
        ("Omni-Path 100GbE", SOCKETS, "fell back to sockets on n1"),
        ("BXI", SOCKETS, "fell back to sockets on n1"),
        ("libfabric", libfabric("tcp"), r"fell back to sockets on n1, .*Selected provider is tcp"),
        ("libfabric", libfabric("tcp;ofi_rxm"), "fell back to sockets on n1"),
        ("Omni-Path", old_libfabric("sockets"), "fell back to sockets on n1"),
        ("ofi", ["NET/OFI aws-ofi-nccl initialization failed", *SOCKETS], r"\(NET/OFI aws-ofi-nccl initialization"),
        ("efa", BUILT_IN, "NCCL chose Libfabric over verbs, IB on n0, n1, where the site expects efa"),
        ("infiniband", libfabric("efa"), "NCCL chose Libfabric over efa on n1, where the site expects infiniband"),
    ],
)
def test_a_fall_back_fails_and_names_the_node(site, second_node, said):
    with pytest.raises(Failed, match=said):
        gpu.judge_nccl_log(log(libfabric("verbs"), second_node, timestamp="[2026-01-31 12:00:00] "), site, 2)


def test_a_provider_counts_only_for_the_process_that_then_used_libfabric():
    tried_first = [libfabric("tcp")[0], *BUILT_IN]
    assert gpu.judge_nccl_log(log(tried_first, BUILT_IN), "IB", 2) == "NCCL chose IB"


@pytest.mark.parametrize(
    ("site", "lines", "nodes", "outcome", "said"),
    [
        ("IB", [], 2, Failed, "NCCL never started"),
        (None, SOCKETS, 2, Skipped, "doesn't say"),
        ("IB", SOCKETS, 1, Skipped, "one node"),
        ("efa", ["Using network Libfabric"], 2, Skipped, "doesn't name libfabric's provider"),
    ],
)
def test_nothing_passes_without_evidence(site, lines, nodes, outcome, said):
    with pytest.raises(outcome, match=said):
        gpu.judge_nccl_log(log(lines), site, nodes)


def over_tcp(site):
    """Two GPU nodes whose sockets carried the whole of an allreduce."""
    options = {"nodes": 2, "ranks": 2, "network": site, "gpus_per_node": 1, "device": "gpu"}
    facts = {"size": 2, "local_rank": 0, "gpus": ["a"], "collectives": {}, "extension": {"features": ["nccl"]}}
    facts["sweep"] = [{"bytes": 2**20, "seconds": [0.1], "right": True, "tcp_bytes": 2**20}]
    return Launch(options, [facts | {"rank": rank, "host": f"n{rank}"} for rank in range(2)], "", 0)


@pytest.mark.parametrize("speed", ["100G", "200 Gb/s", "25Gbps", "400 Gbit/s", "100", "2x100G", "1.6T"])
def test_a_speed_alone_promises_no_rdma(speed):
    with pytest.raises(Skipped, match="only a speed"):
        gpu.judge_nccl_log(log(SOCKETS, SOCKETS), speed, 2)
    with pytest.raises(Skipped, match="only a speed"):
        network.transport(over_tcp(speed))


def test_a_plug_in_that_hides_tcp_behind_its_name_is_caught_by_the_bytes_on_the_sockets():
    with pytest.raises(Failed, match="NCCL fell back to TCP where the site expects IB: an allreduce of 1 MiB"):
        gpu.nccl_network(over_tcp("IB"), log(hpcx("UCX"), hpcx("UCX")))
