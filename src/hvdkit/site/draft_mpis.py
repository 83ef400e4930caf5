"""Drafts the `[mpi.NAME]` tables: one for each family, from this shell or from the site's modules."""

import os
import re
from pathlib import Path
from typing import Any

from hvdkit.errors import InputError
from hvdkit.settings import applied
from hvdkit.site.families import families
from hvdkit.site.module_catalogue import ModuleCatalogue
from hvdkit.site.modules import LoadedModule, LoadedModules, load_modules, loaded_modules, module_command
from hvdkit.site.mpi import Mpi, find_wrapper, identify
from hvdkit.site.mpi_choice import user_search_path
from hvdkit.site.needed_modules import files_of, needed_modules
from hvdkit.site.shell import clean_env, is_on_system_path

Entry = dict[str, Any]

_WAYS_TRIED = 3  # for each module; a large site offers one MPI under dozens of compilers
_LOOKS_LIKE_AN_MPI = re.compile(r"(?i)(^|/)[\w-]*mpi/")


def draft_mpis(catalogue: ModuleCatalogue, notes: list[str]) -> dict[str, Entry]:
    """The MPI that the user has loaded comes first, then the newest module of each other family that works."""
    entries: dict[str, Entry] = {}
    in_shell = _try(loaded_modules(), notes, in_this_shell=True)
    of_the_system = in_shell and is_on_system_path(in_shell[0].wrapper.parent) and not _provider(*in_shell)
    if in_shell and not of_the_system:
        entries[in_shell[0].family] = _entry(*in_shell, notes)
    for name in catalogue.names:
        if (family := _family_by_name(name)) and family not in entries:
            ways = catalogue.ways_to(name)[:_WAYS_TRIED]
            if found := next(filter(None, (_try(way, notes) for way in ways)), None):
                entries.setdefault(found[0].family, _entry(*found, notes))
    if in_shell and of_the_system:
        _add_system_mpi(in_shell[0], entries, notes)
    drafted = {name for entry in entries.values() for name in entry.get("modules", [])}
    others = [name for name in catalogue.names if _family_by_name(name) or _LOOKS_LIKE_AN_MPI.search(name)]
    if others := [name for name in others if name not in drafted]:
        notes.append(f"These modules seem to be MPIs too, and can each be given an [mpi.NAME]: {', '.join(others)}")
    return entries


def _add_system_mpi(mpi: Mpi, entries: dict[str, Entry], notes: list[str]) -> None:
    """At a site with modules, an MPI in /usr is rarely the one that is set up for the fast network."""
    if entries:
        notes.append(f"Left out the system's {mpi.title} in {mpi.prefix}, because modules provide the site's MPIs.")
        return
    entries[mpi.family] = _entry(mpi, LoadedModules(), notes)
    if module_command():
        notes.append("No module provides that MPI. If the site has its own, load it and run `hvdkit detect` again.")


def _try(names: list[str], notes: list[str], in_this_shell: bool = False) -> tuple[Mpi, LoadedModules] | None:
    try:
        modules = load_modules(names)
        env = applied(modules.settings, clean_env())
        wrapper = find_wrapper(user_search_path() if in_this_shell else applied(modules.settings).get("PATH", ""), env)
        if wrapper is None and in_this_shell:
            return None
        if wrapper is None:
            raise InputError("it puts no mpicxx on PATH.")
        mpi = identify(wrapper, env, user_library_path=os.environ.get("LD_LIBRARY_PATH", "") if in_this_shell else "")
    except InputError as error:
        notes.append(f"Left out {' '.join(names) or 'the MPI on PATH'}: {str(error).splitlines()[0]}")
        return None
    # Cray's compiler drivers take their settings from all the modules that are loaded.
    if in_this_shell and not mpi.row.compiler:
        compilers = [Path(folder, "g++") for folder in applied(modules.settings).get("PATH", "").split(":")]
        modules = needed_modules(modules, [*files_of(mpi, modules), *filter(os.path.exists, compilers)])
    return mpi, modules


def _entry(mpi: Mpi, modules: LoadedModules, notes: list[str]) -> Entry:
    provider = _provider(mpi, modules)
    notes.append(f"Found {mpi.title} in {mpi.prefix}")
    entry: Entry = {"modules": modules.names} if modules.each else {}
    if provider is None:
        return entry | {"prefix": str(mpi.prefix)}
    if len(provider.opens) > 1:
        notes.append(
            f"{provider.name} adds several folders to MODULEPATH; check `modulepath` under [mpi.{mpi.family}]."
        )
    return entry | ({"modulepath": str(provider.opens[0])} if provider.opens else {})


def _provider(mpi: Mpi, modules: LoadedModules) -> LoadedModule | None:
    places = {str(mpi.wrapper.parent), str(mpi.prefix)}
    providers = [each for each in modules.each if places & {setting.value for setting in each.settings}]
    return providers[-1] if providers else None


def _family_by_name(module: str) -> str | None:
    return next((row.name for row in families().values() if re.search(rf"(?i)(^|/)({row.modules})", module)), None)
