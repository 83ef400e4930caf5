"""The series as commits on top of the source archive: one with the added files, then one for each patch."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from patch_series.ownership import OwnedFile, split_lines
from patch_series.repository import Repository
from patch_series.series import Series, SeriesError, check_header, is_header

UPSTREAM = "refs/tags/upstream"
_TRAILER = re.compile(r"(?m)^(Patch|Replaces): *(.*?) *\n")
_DIFF = ("diff-tree", "-p", "--text", "--no-renames", "--diff-algorithm=myers", "--indent-heuristic")
_GIT_ONLY_LINES = re.compile(rb"(?m)^(diff --git|index|deleted file mode) .*\n")


def commit_series(series: Series, folder: Path) -> str:
    """Returns the last commit. The folder's branch and files stay as they are."""
    with _index_with(series.added, folder) as git:
        replaced = _changed(git, UPSTREAM, git.text("write-tree"), "M")
        message = "Add hvdkit's own files\n\n" + "".join(f"Replaces: {path}\n" for path in replaced)
        commit = git.commit_index(message, UPSTREAM)
        for name, patch in series.patches.items():
            header = patch.partition(b"\n--- ")[0].decode()
            check_header(header, name)
            try:
                git.text("apply", "--cached", "--whitespace=nowarn", stdin=patch)
            except SeriesError as error:
                raise SeriesError(f"{name} doesn't apply after the patches before it.\n{error}") from error
            commit = git.commit_index(f"{header}Patch: {name}\n", commit)
    return commit


def fold_commits(git: Repository, tip: str) -> tuple[Series, list[str]]:
    """The series that gives `tip`'s files, and a line for each change that went into a patch it didn't name."""
    if git.text("rev-list", "--merges", f"{UPSTREAM}..{tip}"):
        raise SeriesError("the history has a merge. Make it a straight line with `git rebase`.")
    commits = git.text("rev-list", "--reverse", f"{UPSTREAM}..{tip}").split()
    messages = {commit: git.text("log", "-1", "--format=%B", commit) + "\n" for commit in commits}
    ours = {path for commit in commits for path in _changed(git, f"{commit}^", commit, "A")}
    ours |= {path for message in messages.values() for path in _trailers(message, "Replaces")}
    headers: dict[str, str] = {}
    files: dict[str, OwnedFile] = {}
    notes = []
    for commit, message in messages.items():
        subject = message.partition("\n")[0]
        paths = [path for path in _changed(git, f"{commit}^", commit) if path not in ours]
        name = _enter_header(message, headers) if paths else None
        for path in paths:
            if path not in files:
                files[path] = OwnedFile(path, git.output("cat-file", "blob", f"{UPSTREAM}:{path}"))
            try:
                owners = files[path].change(_whole_diff(git, commit, path), name)
            except SeriesError as error:
                raise SeriesError(f'in "{subject}", {error}') from error
            notes += [f'folded a change to {path} from "{subject}" into {owner}' for owner in sorted(owners - {name})]
    present = set(git.text("ls-tree", "-r", "-z", "--name-only", tip).split("\0"))
    added = {path: git.output("cat-file", "blob", f"{tip}:{path}") for path in sorted(ours & present)}
    removed = [path for path in _changed(git, UPSTREAM, tip, "D") if path in ours]
    if removed:
        raise SeriesError(f"{removed[0]} replaces a file of the archive, so it can't be removed.")
    return Series(_patches(headers, files, present, git.folder), added), notes


def _enter_header(message: str, headers: dict[str, str]) -> str | None:
    """Returns the patch that a commit names. A whole header in its message becomes that patch's."""
    subject, header = message.partition("\n")[0], _TRAILER.sub("", message).rstrip() + "\n"
    fixed = [name for name, text in headers.items() if text.startswith(subject.removeprefix("fixup! ") + "\n")]
    name = next(iter(_trailers(message, "Patch") or fixed), None)
    if name and not re.fullmatch(r"[a-z]+/[a-z][a-z0-9-]*", name):
        raise SeriesError(f'the commit "{subject}" needs a line like `Patch: core/short-name`.')
    if name and (name not in headers or is_header(header)):
        check_header(header, f'the commit "{subject}", which begins {name},')
        headers[name] = header
    return name


def _patches(headers: dict[str, str], files: dict[str, OwnedFile], present: set[str], folder: Path) -> dict[str, bytes]:
    """Each topic's patches stand together. One that is left with no change is dropped."""
    topics = [name.partition("/")[0] for name in headers]
    order = sorted(headers, key=lambda name: topics.index(name.partition("/")[0]))
    touched = {path: file.patches() for path, file in files.items()}
    patches = {}
    with _index_with({}, folder) as git:
        before = UPSTREAM
        for count, name in enumerate(order, 1):
            for path in (path for path in files if name in touched[path]):
                if (content := files[path].content(set(order[:count]))) or path in present:
                    _stage(git, path, content)
                else:
                    git.text("update-index", "--force-remove", "--", path)
            after = git.text("write-tree")
            if diff := _GIT_ONLY_LINES.sub(b"", git.output(*_DIFF, "-U3", before, after)):
                patches[name] = headers[name].encode() + b"\n" + re.sub(rb"(?m)^(old|new) mode .*\n", b"", diff)
            before = after
    return patches


@contextmanager
def _index_with(files: dict[str, bytes], folder: Path) -> Iterator[Repository]:
    with tempfile.TemporaryDirectory() as scratch:
        git = Repository(folder, index=Path(scratch, "index"))
        git.text("read-tree", UPSTREAM)
        for path, content in files.items():
            _stage(git, path, content)
        yield git


def _stage(git: Repository, path: str, content: bytes) -> None:
    blob = git.text("hash-object", "-w", "--stdin", stdin=content)
    git.text("update-index", "--add", "--cacheinfo", "100644", blob, path)


def _changed(git: Repository, before: str, after: str, kinds: str = "ADM") -> list[str]:
    paths = git.text("diff-tree", "-r", "-z", "--name-only", "--no-renames", f"--diff-filter={kinds}", before, after)
    return [path for path in paths.split("\0") if path]


def _whole_diff(git: Repository, commit: str, path: str) -> list[bytes]:
    diff = git.output(*_DIFF, "-U9999999", f"{commit}^", commit, "--", f":(literal){path}")
    lines: list[bytes] = []
    for line in split_lines(diff.partition(b"\n@@ ")[2])[1:]:
        if line.startswith(b"\\"):  # "No newline at end of file", said of the line before
            lines[-1] = lines[-1][:-1]
        else:
            lines.append(line)
    return lines


def _trailers(message: str, key: str) -> list[str]:
    return [value for found, value in _TRAILER.findall(message) if found == key]
