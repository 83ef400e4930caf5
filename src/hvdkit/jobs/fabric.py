"""What a job needs so that its ranks can use a network such as Slingshot."""

from dataclasses import dataclass

from hvdkit.jobs.option_words import Option
from hvdkit.plan.plan import Plan
from hvdkit.settings import Setting
from hvdkit.site.fabrics import fabric_named
from hvdkit.site.model import Partition
from hvdkit.site.schedulers.scheduler import Scheduler
from hvdkit.site.schedulers.survey import Availability

# One job of the checks launches at several sizes, so each launch decides for itself.
_OFF_THE_FABRIC_ON_ONE_NODE = ["sh", "-c", '[ "$0" != 1 ] || export NCCL_NET=Socket; exec "$@"', "{nodes}"]


@dataclass(frozen=True)
class FabricNeeds:
    options: list[Option]
    settings: list[Setting]
    before_the_program: list[str]


def fabric_needs(plan: Plan, partition: Partition, scheduler: Scheduler, available: Availability) -> FabricNeeds:
    fabric = fabric_named(partition.network) if plan.nccl_plugin else None
    flag = scheduler.submit.network if scheduler.submit else None
    wanted = [available.one_node_option, fabric.option if fabric else None]
    # NCCL sends nothing over the network within a node, but its plug-in fails where it can't open one.
    must_stay_off = plan.nccl_plugin and available.one_node_is_cut_off
    return FabricNeeds(
        options=[[f"{flag}={value}"] for value in wanted if flag and value],
        settings=fabric.settings(has_option=bool(flag)) if fabric else [],
        before_the_program=_OFF_THE_FABRIC_ON_ONE_NODE if must_stay_off else [],
    )
