import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from hvdkit.cli import options
from hvdkit.cli.output import say
from hvdkit.errors import InputError

Module = Annotated[str | None, Argument(metavar="MODULE", help="A module or a build. Default: the newest build.")]
ResultsDir = Annotated[Path | None, Option(metavar="DIR", help="Where results are kept. Also $HVDKIT_RESULTS.")]
Variables = Annotated[
    list[str] | None, Option("--set", "-S", metavar="NAME=VALUE", help="Set a variable of the checks.")
]


def verify(
    module: Module = None,
    all_modules: Annotated[
        bool, Option("--all", help="Check every live module, on every partition that it serves.")
    ] = False,
    new: Annotated[bool, Option("--new", help="With --all, check the new builds that are waiting instead.")] = False,
    nodelist: Annotated[
        str | None, Option(metavar="'node[1-64]'", help="Test these nodes in pairs, and name the slow or failing ones.")
    ] = None,
    nodes: Annotated[str | None, Option(metavar="1,2,4", help="Measure scaling over these node counts.")] = None,
    partition: options.Partition = None,
    local: options.Local = False,
    benchmarks: Annotated[
        str | None, Option(metavar="DIR|URL", help="A checkout or git URL of tensorflow/benchmarks.")
    ] = None,
    require: Annotated[
        list[str] | None, Option(metavar="CHECK", help="Fail if this check is skipped or undecided.")
    ] = None,
    only: Annotated[
        list[str] | None, Option(metavar="GROUP", help="Run only this group of checks, or framework.")
    ] = None,
    variables: Variables = None,
    accept: Annotated[bool, Option("--accept", help="Start a new reference for later runs' speed.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Write the job scripts, and submit nothing.")] = False,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write JUnit XML here.")] = None,
    results: ResultsDir = None,
    site: options.SiteFile = None,
    prefix: options.PrefixDir = None,
    json: options.Json = False,
) -> None:
    """Prove with ReFrame that a module works and scales.

    The groups of checks are correctness, gpu, synthetic, tf_cnn_benchmarks, spark, ray and compile.

    \b
    Examples:
      hvdkit verify
      hvdkit verify Horovod/0.28.1-foss-2024a-PyTorch-2.9.1 --nodes 1,2
      hvdkit verify --nodes 1,2,4 --require tf_cnn_benchmarks,compile
      hvdkit verify --all --junit nightly.xml
      hvdkit verify --nodelist 'node[1-64]'
    """
    from hvdkit.cli import verify_modes as modes
    from hvdkit.jobs.selected_build import SelectedBuild
    from hvdkit.publish.site_module import find_build_or_site_module
    from hvdkit.results.store import Results
    from hvdkit.site.values import names, node_counts
    from hvdkit.verify.all_modules import AllModules
    from hvdkit.verify.check_runner import CheckRunner, VerifyOptions
    from hvdkit.verify.node_pairs import nodes_named
    from hvdkit.verify.run import new_log_folder

    if junit and not junit.absolute().parent.is_dir():
        raise InputError(f"--junit: there is no folder {junit.parent}")
    given = {"--site": site, "--prefix": prefix, "--results": results}
    places = "".join(f" {option} {shlex.quote(str(path))}" for option, path in given.items() if path)
    outputs = modes.Outputs(json, None if dry_run else junit, places)
    with outputs.never_stale():
        if all_modules and (module or nodelist is not None):
            raise InputError("--all checks every live module, so it takes neither a module nor --nodelist.")
        if new and not all_modules:
            raise InputError("--new goes with --all. To check one new build, name it.")
        if nodelist is not None and (nodes or local or accept or dry_run or require):
            raise InputError("--nodelist can't be given with --nodes, --local, --require, --accept or --dry-run.")
        node_names = [] if nodelist is None else nodes_named(nodelist)
        wanted = VerifyOptions(
            nodes=[2] if node_names else options.parsed(node_counts, nodes or "", "--nodes"),
            partition=partition,
            local=local,
            benchmarks=benchmarks,
            require=names(require or []),
            only=names(only or []),
            variables=assignments(variables),
            accept=accept,
        )
        found, store = options.open_prefix(site, prefix)
        if all_modules:
            modules = AllModules(found, store, wanted, results, new)
            passed = modes.job_scripts(modules.runners, outputs) if dry_run else modes.all_modules(modules, outputs)
        else:
            build = SelectedBuild.of(found, store, find_build_or_site_module(found, store, module))
            if module is None:
                say(f"Using {build.manifest.build}: {store.why_it_was_taken(build.manifest)}.")
            kept = Results(build.site, build.prefix, results)
            runner = CheckRunner(build, wanted, kept, new_log_folder(kept))
            if node_names:
                passed = modes.nodes(runner, node_names, outputs)
            else:
                passed = modes.job_scripts([runner], outputs) if dry_run else modes.one_build(runner, outputs)
    raise Exit(0 if passed else 1)


def assignments(words: list[str] | None) -> dict[str, str]:
    if bad := [word for word in words or [] if "=" not in word]:
        raise InputError(f"--set: '{bad[0]}' is not NAME=VALUE")
    return {name.strip(): value for name, _, value in (word.partition("=") for word in words or [])}
