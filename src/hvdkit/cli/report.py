from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hvdkit.cli import options
from hvdkit.cli.output import say, show, show_json
from hvdkit.cli.verify import ResultsDir
from hvdkit.errors import InputError

Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Default for HTML: hvdkit-report.html.")]
Format = Annotated[str | None, Option("--format", metavar="NAME", help="html (the default), junit or prometheus.")]
Metrics = Annotated[
    Path | None,
    Option("--prometheus", metavar="FILE", help="Write metrics for the node exporter; with --output, both files."),
]


def report(
    module: Annotated[str | None, Argument(metavar="MODULE", help="Only this module. Default: all.")] = None,
    output: Output = None,
    format_name: Format = None,
    prometheus: Metrics = None,
    results: ResultsDir = None,
    site: options.SiteFile = None,
    prefix: options.PrefixDir = None,
    json: options.Json = False,
) -> None:
    """Write the results of `verify` as HTML, JUnit or metrics.

    \b
    Examples:
      hvdkit report --output /var/www/horovod.html
      hvdkit report --format junit --output horovod.xml
      hvdkit report --prometheus /var/lib/node_exporter/horovod.prom
    """
    from hvdkit.cli.verdict_text import as_json
    from hvdkit.files import write_atomically
    from hvdkit.publish.build_folders import readable
    from hvdkit.report.formats import FORMATS
    from hvdkit.results.nodes import node_statuses, suspects_among
    from hvdkit.results.status import module_statuses
    from hvdkit.results.store import Results
    from hvdkit.site.values import suggestion

    only_metrics = prometheus and not (output or format_name)
    format_name = format_name or "html"
    if format_name not in FORMATS:
        raise InputError(f"--format: no format is called '{format_name}'; {suggestion(format_name, FORMATS)}")
    output = output or Path(f"hvdkit-report{FORMATS[format_name].suffix}")
    files = [] if only_metrics else [(_file_to_write(output, "--output"), FORMATS[format_name])]
    if prometheus:
        files.append((_file_to_write(prometheus, "--prometheus"), FORMATS["prometheus"]))
        if prometheus.suffix != ".prom":
            say("The node exporter reads a file only if its name ends in .prom.")
    found, store = options.open_prefix(site, prefix)
    builds = store.all_builds()
    kept = Results(found, store, results, readable(builds))
    statuses, nodes = module_statuses(store, builds, kept, module), node_statuses(kept)
    for path, report_format in files:
        write_atomically(path, report_format.render(statuses, found, nodes))
    if json:
        modules = [
            {"module": status.module, "build": status.build, "live": status.is_live}
            | {"partition": status.partition, **as_json(status.verdict)}
            for status in statuses
        ]
        suspects = [suspect.model_dump(mode="json") for suspect in suspects_among(nodes)]
        show_json(
            {"report": files[0][0], "prometheus": prometheus and files[-1][0], "modules": modules, "suspects": suspects}
        )
    else:
        show("\n".join(str(path) for path, _ in files))


def _file_to_write(given: Path, option: str) -> Path:
    from hvdkit.site.values import absolute

    path = absolute(given).resolve()
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputError(f"{option}: {given} is not a file in a folder that exists")
    return path
