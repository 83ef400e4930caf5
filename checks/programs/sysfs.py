"""What the kernel says about this node's network ports and sockets."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

ROOT = Path("/sys")
_RDMA_ERRORS = ("symbol_error", "link_error_recovery", "link_downed", "port_rcv_errors", "local_link_integrity_errors")
_ETHERNET_ERRORS = ("statistics/rx_crc_errors", "statistics/rx_frame_errors", "carrier_down_count")


def ports() -> dict[str, dict[str, Any]]:
    """Those that are up, each with its rate in bytes a second; 0 if it states none."""
    found = {}
    for port in ROOT.glob("class/infiniband/*/ports/*"):  # also RoCE and EFA
        if _text(port / "state").endswith("ACTIVE"):
            errors = _counters(port / "counters", _RDMA_ERRORS)
            rate = _number(port / "rate") * 1e9 / 8
            found[f"{port.parents[1].name}:{port.name}"] = {"rdma": True, "rate": rate, "errors": errors}
    for port in ROOT.glob("class/net/*"):
        if (port / "device").exists() and _text(port / "operstate") == "up":
            found[port.name] = {
                "rdma": (port / "device/cxi").exists() or port.name.startswith("hsn"),  # Slingshot
                "rate": _number(port / "speed") * 1e6 / 8,
                "errors": _counters(port, _ETHERNET_ERRORS),
                "received": _number(port / "statistics/rx_bytes"),
            }
    return found


def sockets_of(cpus: Iterable[int]) -> list[int]:
    numbers = {_text(ROOT / f"devices/system/cpu/cpu{cpu}/topology/physical_package_id") for cpu in cpus}
    return sorted(int(number) for number in numbers if number)


def sockets_near(bus: str) -> list[int]:
    """All of them, where the firmware doesn't say which one the PCI device hangs on."""
    ranges = re.findall(r"(\d+)(?:-(\d+))?", _text(ROOT / "bus/pci/devices" / bus.lower() / "local_cpulist"))
    return sockets_of(cpu for first, last in ranges for cpu in range(int(first), int(last or first) + 1))


def slot_lanes(bus: str) -> int | None:
    """A virtual machine shows no port above the PCI device, or one with a made-up width of 32."""
    lanes = int(_number(ROOT / "bus/pci/devices" / bus.lower() / "../max_link_width"))
    return lanes if 0 < lanes <= 16 else None


def _counters(folder: Path, names: Iterable[str]) -> dict[str, int]:
    texts = {name.rpartition("/")[2]: _text(folder / name) for name in names}
    return {name: int(text) for name, text in texts.items() if text.isdigit()}


def _number(file: Path) -> float:
    number = re.match(r"[\d.]+", _text(file))
    return float(number[0]) if number else 0


def _text(file: Path) -> str:
    with contextlib.suppress(OSError):  # many of these files exist, but refuse to be read
        return file.read_text().strip()
    return ""
