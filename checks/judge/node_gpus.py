"""Claims about each GPU of a node."""

from collections import Counter

from .claims import Skipped, counted, short_list
from .launch import Report
from .node import Node, new_errors, of_the_same_model, reading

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

    node.require_of_each_gpu(repairs, lambda report: new_errors(report, "ecc_errors"))
    return "no harmful ECC errors, and no row waits to be remapped"


def clocks(node: Node) -> str:
    def fault(report: Report) -> str | None:
        samples = [reading(report, "slowdowns", number) for number in range(len(reading(report, "slowdowns")))]
        # A GPU may report a slowdown for the moment in which it changes its clocks.
        lasting = [name for name, count in Counter(name for each in samples for name in each).items() if count > 1]
        return f"is throttled by {' and '.join(lasting)}" if lasting else None

    node.require_of_each_gpu(fault)
    return "no GPU is throttled under load"


def pcie_width(node: Node) -> str:
    """NVML may give a card's own width as the most, also in a slot that was built narrower."""

    def lanes(report: Report) -> list[int]:
        samples = range(len(reading(report, "pcie_lanes")))
        return list(max(reading(report, "pcie_lanes", number) for number in samples))

    def fault(report: Report) -> str | None:
        (used, possible), slot = lanes(report), report["gpu"]["slot_lanes"]
        if used >= (possible := min(possible, slot or possible)):
            return None
        if not slot and all(lanes(each)[0] <= used for each in of_the_same_model(report, node.launch)):
            raise Skipped(f"all GPUs use {used} of {possible} PCIe lanes, and the kernel doesn't show a slot's width")
        return f"uses {used} of its {possible} PCIe lanes"

    node.require_of_each_gpu(fault)
    return "each GPU uses all of its PCIe lanes"


def socket(node: Node) -> str:
    def fault(report: Report) -> str | None:
        own, near = set(reading(report, "sockets")), set(reading(report, "gpu", "sockets"))
        if not (own and near):
            raise Skipped("the kernel doesn't say on which socket a GPU hangs")
        if not own & near:
            _skip_if_some_rank_must_be_far(node)
            return f"is on socket {min(near)}, but rank {report['rank']} is bound to socket {min(own)}"
        if own - near:
            raise Skipped(f"a rank may run on {counted(len(own), 'socket')}")
        return None

    node.require_of_each_gpu(fault)
    return "each rank runs on the socket of its GPU"


def _skip_if_some_rank_must_be_far(node: Node) -> None:
    """Some servers have all GPUs on one socket, and on a shared node the scheduler chooses GPUs and cores."""
    gpus = Counter(each for report in node.reports for each in reading(report, "gpu", "sockets"))
    with_ranks = {each for report in node.reports for each in reading(report, "sockets")}
    if len({gpus[each] for each in with_ranks | gpus.keys()}) > 1:
        raise Skipped("a rank is far from its GPU, since the job's GPUs aren't spread evenly over its sockets")
