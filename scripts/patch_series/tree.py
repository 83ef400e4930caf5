"""The two commands: make a git tree from the recipe, and bring its commits back."""

import shutil
import tarfile
import tempfile
from pathlib import Path

from patch_series.commits import UPSTREAM, commit_series, fold_commits
from patch_series.repository import Repository
from patch_series.series import SeriesError, read_series, write_series

# The last commit at which the tree and the recipe agreed.
EXPORTED = "refs/hvdkit/exported"
# The last commit of each series that the tree has had. What follows one of them is new work.
_KNOWN = "refs/hvdkit/series"
_BUILD_OUTPUT = "__pycache__/\n*.so\n*.egg-info/\n/build/\n/dist/\n"


def checkout(archive: Path, recipe: Path, folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SeriesError(
            f"{folder} is not an empty folder. If it is an earlier checkout, `export` brings it up to date."
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        with tarfile.open(archive) as tar:
            tar.extraction_filter = lambda member, _: member  # its checksum is known
            tar.extractall(scratch)
        [draft] = Path(scratch).iterdir()
        shutil.chown(draft, Path(scratch).stat().st_uid)  # root's tar keeps the archive's owner, whom git distrusts
        git = Repository(draft)
        git.text("init", "--initial-branch=patches")
        git.text("config", "core.fileMode", "false")  # a patch can't carry a mode
        git.text("config", "core.autocrlf", "false")
        (draft / ".git/info/exclude").write_text(_BUILD_OUTPUT)
        git.text("add", "--force", ".")
        git.text("update-ref", UPSTREAM, git.commit_index(f"Unpack {archive.name}\n"))
        tip = commit_series(read_series(recipe), draft)
        git.text("reset", "--hard", tip)
        _agree_on(git, tip)
        shutil.copytree(draft, folder, symlinks=True, dirs_exist_ok=True, copy_function=shutil.move)


def export(folder: Path, recipe: Path) -> list[str]:
    """Afterwards both have the changes of both. Nothing is written unless all of them apply."""
    git = Repository(folder)
    _check_all_committed(git)
    in_recipe = read_series(recipe)
    _catch_up(git, commit_series(in_recipe, folder))
    series, notes = fold_commits(git, "HEAD")
    for candidate in (series.with_positions_of(in_recipe), series):
        tip = commit_series(candidate, folder)
        if not (lost := git.text("diff-tree", "-r", "--name-only", "HEAD", tip)):
            git.text("reset", "--keep", tip)
            changes = write_series(candidate, recipe)
            _agree_on(git, tip)
            return notes + changes
    raise SeriesError(f"a patch can't carry the changes to these files, such as a mode or a link:\n{lost}")


def _catch_up(git: Repository, recipe_tip: str) -> None:
    """Moves the tree's new commits onto the recipe, if that has changed."""
    history = git.text("rev-list", "HEAD").split()
    if recipe_tip in history or recipe_tip == git.text("rev-parse", EXPORTED):
        return
    known = git.text("for-each-ref", "--format=%(objectname)", _KNOWN).split()
    base = next((commit for commit in history if commit in known), None)
    if not base:
        raise SeriesError(
            "the series' commits were rewritten in the tree, and the recipe has changed too. "
            "Check out into a new folder, and commit your change there."
        )
    git.text("update-ref", f"{_KNOWN}/{recipe_tip}", recipe_tip)
    try:
        git.text("rebase", "--onto", recipe_tip, base)
    except SeriesError as error:
        raise SeriesError(
            f"the recipe has changed the same lines. Finish the rebase in {git.folder}, and export again.\n{error}"
        ) from error


def _agree_on(git: Repository, tip: str) -> None:
    git.text("update-ref", EXPORTED, tip)
    git.text("update-ref", f"{_KNOWN}/{tip}", tip)


def _check_all_committed(git: Repository) -> None:
    if not (git.folder / ".git").is_dir() or not git.text("for-each-ref", EXPORTED):
        raise SeriesError(f"{git.folder} was not made by `scripts/patches checkout`.")
    if not git.text("branch", "--show-current"):
        raise SeriesError(f"{git.folder} is not on a branch. Finish the rebase, or run `git switch patches`.")
    if status := git.output("status", "--porcelain", "--untracked-files=all").decode():
        raise SeriesError(f"{git.folder} has changes that are not committed:\n{status.rstrip()}")
