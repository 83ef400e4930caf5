"""How the ranks were started and connected, beside what the MPI and the scheduler can do."""

import re
import shlex
import socket
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hvdkit.diagnose.facts import Facts, option
from hvdkit.diagnose.finding import Finding
from hvdkit.diagnose.looks.at_request import gpus, node
from hvdkit.process import capture

if TYPE_CHECKING:
    from hvdkit.site.mpi import Mpi

_NAMES_AN_INTERFACE = re.compile(
    r"OMPI_MCA_\w+_tcp_if_include|(NCCL|GLOO)_SOCKET_IFNAME|FI_TCP_IFACE|I_MPI_HYDRA_IFACE"
)


def launcher(found: Finding, facts: Facts) -> Finding | None:
    if not facts.manifest:
        return None
    mpi, offered = facts.manifest.plan.mpi, facts.available.pmis if facts.available else None
    spoken, ways = _pmis_of(mpi, facts), _ways_to_start(mpi, facts)
    seen = f"{facts.build} has {mpi.title}, which speaks {' or '.join(spoken) or 'no PMI of Slurm'}."
    seen += f" Slurm offers {', '.join(offered)}." if offered else ""
    used, library = Path(facts.launch[0]) if facts.launch else None, mpi.row.launch.pmi2_library
    if used and used.name == "srun" and facts.scheduler:
        pmi = option(facts.launch, "--mpi") or facts.variables.get("SLURM_MPI_TYPE") or facts.scheduler.default_pmi()
        seen += f" The script's srun uses {pmi}."
        if pmi.partition("_v")[0] not in spoken or pmi not in (offered or [pmi]):
            cause = f"srun started the ranks with --mpi={pmi}, through which {mpi.title} can't connect them here."
            return replace(found, seen=seen, cause=cause, fix="\n".join(ways) or found.fix)
        if not library or pmi != "pmi2" or library in facts.variables:
            cause = "srun's PMI is one that this MPI speaks. So their versions differ, or MPI is started a second time."
            own = [way for way in ways if "srun" not in way]
            return replace(found, seen=seen, cause=cause, fix="\n".join([*own, "Start MPI once, and not in a child."]))
    elif used and library and library in facts.variables:
        cause = f"{library} sends {mpi.title} to Slurm for its ranks, but {used.name} started them."
        return replace(found, seen=f"{seen} The script sets {library}.", cause=cause, fix=f"unset {library}")
    elif used:
        seen += f" The script starts its ranks with {used}."
    return replace(found, seen=seen, fix="\n".join(ways) or found.fix)


def daemons(found: Finding, facts: Facts) -> Finding | None:
    if (named := interface(found, facts)) and named.fix != found.fix:
        return named
    if (faulty := node(found, facts)) and faulty.fix != found.fix:
        return faulty
    if not facts.manifest:
        return named
    mpi = facts.manifest.plan.mpi
    with_srun = [way for way in _ways_to_start(mpi, facts) if "srun" in way]
    seen, cause = f"{facts.build} has {mpi.title}.", found.cause
    if (ways := _components(mpi, facts, "plm")) and "slurm" not in ways and with_srun:
        seen += " That was built without Slurm's support, so its mpirun needs ssh."
    if [Path(word).name for word in facts.launch if re.search(r"(?:^|/)(?:srun|mpirun|mpiexec)$", word)][1:]:
        cause = "The script runs one launcher under another, so each task tries to start the whole job."
    if not with_srun:
        return replace(found, seen=seen, cause=cause)
    seen += " Slurm has a PMI that it speaks, so srun can start the ranks with no daemon and no ssh."
    return replace(found, seen=seen, cause=cause, fix=with_srun[0])


def interface(found: Finding, facts: Facts) -> Finding | None:
    named = {name: value for name, value in facts.variables.items() if _NAMES_AN_INTERFACE.fullmatch(name)}
    if not named:
        return None
    seen = f"The job sets {_listed(named)}."
    here = [name for _, name in socket.if_nameindex()]

    def is_wrong(value: str) -> bool:
        names = value.removeprefix("=").split(",")
        if all(re.fullmatch(r"lo|(docker|virbr)\d*", name) for name in names):
            return True
        is_absent = not any(each.startswith(name) for name in names for each in here)  # NCCL takes a name's start
        return facts.on_the_cluster and is_absent and not re.search(r"[/^]", value)

    if not (wrong := [name for name, value in named.items() if is_wrong(value)]):
        return replace(found, seen=seen)
    seen += f" This host has {', '.join(here)}." if facts.on_the_cluster else ""
    fix = f"Name an interface that connects the nodes (srun ip -brief address), or none: unset {' '.join(wrong)}"
    return replace(found, seen=seen, fix=fix)


def nccl(found: Finding, facts: Facts) -> Finding | None:
    evidence, settings = found.evidence.lower(), {k: v for k, v in facts.variables.items() if k.startswith("NCCL_")}
    if "invalid usage" in evidence and (shared := gpus(found, facts)) and shared.fix != found.fix:
        return shared
    is_about_sockets = re.search("socket|system ?error|interface", evidence)
    if (
        is_about_sockets
        and (named := interface(found, facts))
        and "NCCL_SOCKET_IFNAME" in named.fix.partition("none: unset")[2]
    ):
        return named
    networks = dict.fromkeys(re.findall(r"Using network ([\w ]+)", "\n".join(facts.log_settings)))
    seen = [f"NCCL uses the network {' and '.join(networks)}."] * bool(networks)
    if settings or facts.script_text:
        seen.append(f"The job sets {_listed(settings)}." if settings else "The job's script sets no NCCL_ variable.")
    if "NCCL_NET" in settings and re.search("net plugin|network .* not found", evidence):
        found = replace(found, cause=f"NCCL_NET demands {settings['NCCL_NET']}, whose plug-in or devices don't start.")
    if "NCCL_DEBUG_FILE" in settings and "nccl-debug" not in facts.seen:
        found = replace(found, fix="NCCL's own log is in the files of NCCL_DEBUG_FILE. Give those to explain too.")
    # What the job has tried already is no advice.
    tried = "|".join(re.escape(f"{name}={value}") for name, value in settings.items()) or "$^"
    fix = re.sub(rf"(?m)^.*export (?:{tried})$\n?|(?:{tried}), ", "", found.fix).strip()
    return replace(found, seen=" ".join(seen), fix=fix) if seen else None


def _listed(variables: dict[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in variables.items())


def _components(mpi: "Mpi", facts: Facts, framework: str) -> set[str]:
    """Those that an Open MPI before 5 was built with. Empty if that isn't known."""
    if mpi.family != "openmpi" or not re.match(r"[1-4]\.", mpi.version) or not facts.may_run_its_programs:
        return set()
    listing = capture([mpi.wrapper.with_name("ompi_info"), "--parsable"], timeout=20).stdout
    return set(re.findall(rf"(?m)^mca:{framework}:(\w+):", listing))


def _pmis_of(mpi: "Mpi", facts: Facts) -> list[str]:
    if built := _components(mpi, facts, "pmix"):
        return ["pmix"] * any(name.startswith(("ext", "pmix")) for name in built) + ["pmi2"] * ("s2" in built)
    return [mpi.row.launch.pmi, *mpi.row.launch.other_pmis]


def _ways_to_start(mpi: "Mpi", facts: Facts) -> list[str]:
    """Those that can work here, the scheduler's first."""
    available, variable, ways = facts.available, mpi.row.launch.pmi2_library, []
    offered = (available and available.pmis) or []
    if pmi := next(
        (each for name in _pmis_of(mpi, facts) for each in offered if each.partition("_v")[0] == name), None
    ):
        library = available and available.pmi2_library
        setting = f"{variable}={shlex.quote(str(library))} " if variable and library and pmi == "pmi2" else ""
        ways.append(f"Start the ranks with: {setting}srun --mpi={pmi} ...")
    if not mpi.why_no_launcher:
        own = shlex.quote(str(mpi.wrapper.with_name(mpi.row.launch.across_nodes[0])))
        ways.append(f"{'Or use' if ways else 'Use'} this MPI's own launcher: {own} ...")
    return ways
