"""Claims about each GPU of a node."""

from collections import Counter

from .claims import Skipped, counted, short_list
from .launch import Report
from .node import Node, counted_meanwhile, new_errors, reading

# The digests of the two products that programs/hardware.py computes.
EXACT_PRODUCTS = {"float32": "16da0792501c8dd4", "float16": "6febcbb1316dbbe8"}


def same_bits(node: Node) -> str:
    """The right bits are known, so a node with one GPU needs no others to outvote it."""

    def fault(report: Report) -> str | None:
        products = reading(report, "products")
        if varying := [datatype for datatype, digest in products.items() if digest is None]:
            return f"gives different bits each time for one product in {short_list(varying)}"
        if not (wrong := [datatype for datatype, digest in products.items() if digest != EXACT_PRODUCTS[datatype]]):
            return None
        of_all = [each for each in node.launch.reports if "products" in each]
        gpus = {(each["host"], each["gpu"]["bus"]) for each in of_all}
        if len(gpus) > 1 and all(each["products"] == products for each in of_all):
            raise Skipped("all GPUs give the same inexact product, so the framework is the cause")
        return f"gives other bits than a healthy GPU for a product in {short_list(wrong)}"

    node.require_of_each_gpu(fault)
    return "each GPU gives the exact product, in float32 and float16"


def memory(node: Node) -> str:
    def repairs(report: Report) -> str | None:
        waiting = reading(report, "after" if "after" in report else "before", "repairs")
        return f"needs a reset or repair: {short_list(waiting)}" if waiting else None

    node.require_of_each_gpu(repairs, lambda report: new_errors(counted_meanwhile(report, "ecc_errors")))
    return "no new ECC error, and no row waits to be remapped"


def clocks(node: Node) -> str:
    def fault(report: Report) -> str | None:
        samples = [reading(report, "slowdowns", number) for number in range(len(reading(report, "slowdowns")))]
        # A GPU may report a slowdown for the moment in which it changes its clocks.
        lasting = [name for name, count in Counter(name for each in samples for name in each).items() if count > 1]
        return f"is throttled by {' and '.join(lasting)}" if lasting else None

    node.require_of_each_gpu(fault)
    return "no GPU is throttled under load"


def pcie_width(node: Node) -> str:
    def fault(report: Report) -> str | None:
        samples = range(len(reading(report, "pcie_lanes")))
        used, possible = max(reading(report, "pcie_lanes", number) for number in samples)
        return f"uses {used} of its {possible} PCIe lanes" if used < possible else None

    node.require_of_each_gpu(fault)
    return "each GPU uses all of its PCIe lanes"


def socket(node: Node) -> str:
    def fault(report: Report) -> str | None:
        own, near = set(reading(report, "sockets")), set(reading(report, "gpu", "sockets"))
        if not (own and near):
            raise Skipped("the kernel doesn't say on which socket a GPU hangs")
        if not own & near:
            return f"is on socket {min(near)}, but rank {report['rank']} is bound to socket {min(own)}"
        if own - near:
            raise Skipped(f"a rank may run on {counted(len(own), 'socket')}")
        return None

    node.require_of_each_gpu(fault)
    return "each rank runs on the socket of its GPU"
