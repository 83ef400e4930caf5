"""What NVIDIA's management library says about one GPU. Nothing here changes a setting."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import byref, c_uint, c_ulonglong, c_void_p
from typing import Any

# The numbers are those of nvml.h.
_CORRECTED, _UNCORRECTED, _SINCE_THE_DRIVER_LOADED = 0, 1, 0
_PEER_OVER_NVLINK, _SWITCH = 2, 2
_MOST_NVLINKS = 18
_NVLINK_ERRORS = {"NVLink replays": 0, "NVLink recoveries": 1, "NVLink CRC errors": 3}
# A GPU at its power limit is only busy, so that reason isn't among these.
_SLOWDOWNS = {"a hardware slowdown": 0x8, "heat": 0x20 | 0x40, "the power brake": 0x80}


class Unreadable(Exception):
    pass


class Gpu:
    def __init__(self, bus: str) -> None:
        """By its PCI address, because NVML and CUDA may number GPUs differently."""
        try:
            self._library = ctypes.CDLL("libnvidia-ml.so.1")
        except OSError as error:
            raise Unreadable(str(error)) from error
        self._library.nvmlErrorString.restype = ctypes.c_char_p
        self._call("nvmlInit_v2")
        self._handle = self._handle_of(bus)

    def ecc_errors(self) -> dict[str, int]:
        return {
            f"{name} ECC errors": self._ask("TotalEccErrors", kind, _SINCE_THE_DRIVER_LOADED, answer=c_ulonglong)
            for name, kind in (("uncorrectable", _UNCORRECTED), ("corrected", _CORRECTED))
        }

    def repairs(self) -> list[str]:
        """Those of its memory that haven't been made. GPUs before Ampere retire pages, and later ones remap rows."""
        counts, pending, failed = (byref(c_uint()), byref(c_uint())), c_uint(), c_uint()
        try:
            self._call("nvmlDeviceGetRemappedRows", self._handle, *counts, byref(pending), byref(failed))
        except Unreadable:
            return ["pages wait to be retired"] * bool(self._ask("RetiredPagesPendingStatus"))
        return ["rows wait to be remapped"] * bool(pending) + ["a row couldn't be remapped"] * bool(failed)

    def slowdowns(self) -> list[str]:
        reasons = self._ask("CurrentClocksThrottleReasons", answer=c_ulonglong)
        return [name for name, bits in _SLOWDOWNS.items() if reasons & bits]

    def pcie_lanes(self) -> list[int]:
        """How many are in use, and how many it has."""
        if self._or_zero("C2cModeInfoV"):
            raise Unreadable("it reaches the processor over NVLink-C2C, not PCIe")
        return [self._ask("CurrPcieLinkWidth"), self._ask("MaxPcieLinkWidth")]

    def nvlinks(self) -> list[int]:
        """Those that are up."""
        return [link for link in range(_MOST_NVLINKS) if self._or_zero("NvLinkState", link)]

    def has_nvswitch(self) -> bool:
        return any(self._or_zero("NvLinkRemoteDeviceType", link) == _SWITCH for link in self.nvlinks())

    def pcie_errors(self) -> dict[str, int]:
        return {"PCIe replays": self._ask("PcieReplayCounter")}

    def nvlink_errors(self) -> dict[str, int]:
        links = self.nvlinks()
        return {
            name: sum(self._ask("NvLinkErrorCounter", link, counter, answer=c_ulonglong) for link in links)
            for name, counter in _NVLINK_ERRORS.items()
        }

    def has_nvlink_to(self, bus: str) -> bool:
        return bool(self.nvlinks()) and self._ask("P2PStatus", self._handle_of(bus), _PEER_OVER_NVLINK) == 0

    def _handle_of(self, bus: str) -> c_void_p:
        self._call("nvmlDeviceGetHandleByPciBusId_v2", bus.encode(), byref(handle := c_void_p()))
        return handle

    def _ask(self, what: str, *arguments: object, answer: Callable[[], Any] = c_uint) -> int:
        self._call(f"nvmlDeviceGet{what}", self._handle, *arguments, byref(value := answer()))
        return int(value.value)

    def _or_zero(self, what: str, *arguments: object) -> int:
        """For what only some GPUs have."""
        try:
            return self._ask(what, *arguments)
        except Unreadable:
            return 0

    def _call(self, function: str, *arguments: object) -> None:
        if not hasattr(self._library, function):
            raise Unreadable(f"this driver has no {function}")
        if code := getattr(self._library, function)(*arguments):
            raise Unreadable(f"{function}: {self._library.nvmlErrorString(code).decode()}")
