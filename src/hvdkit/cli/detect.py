from hvdkit.cli import options
from hvdkit.cli.output import say, show, show_json

_HEADER = """\
# Drafted by `hvdkit detect`. `cpu` and `cuda.arch` are this machine's: change them to the compute nodes'.
# Every key is described in docs/reference.md.
"""


def detect(json: options.Json = False) -> None:
    """Draft a site file from this machine.

    \b
    Example:
      hvdkit detect > site.toml
    """
    import tomlkit

    from hvdkit.site.draft import draft_site

    content, notes = draft_site()
    for note in notes:
        say(note)
    if json:
        show_json(content)
    else:
        show(_HEADER + tomlkit.dumps(content).rstrip())
