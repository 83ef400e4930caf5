"""`scripts/patches`, on a small archive of our own and on the real series."""

import shutil
import tarfile

import pytest
from unidiff import PatchSet

from hvdkit.install.source import unpack
from hvdkit.plan.recipe import patches
from patch_series.__main__ import FOLDER, source_archive
from patch_series.repository import Repository
from patch_series.series import SeriesError, read_series
from patch_series.tree import checkout, export
from support.commands import run

LINES = "".join(f"line {number}\n\n" for number in range(30))
HEADER = "{}\n\nBecause.\n\nApplies to: every version\nPurpose: correctness\nPatch: {}\n"


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "recipe/patches").mkdir(parents=True)
    (tmp_path / "recipe/patches/series").touch()
    return tmp_path / "recipe"


@pytest.fixture
def new_tree(tmp_path, recipe):
    (tmp_path / "source").mkdir()
    (tmp_path / "source/code").write_text(LINES)
    (tmp_path / "source/other").write_bytes(b"windows\r\nno newline")
    with tarfile.open(tmp_path / "source.tar", "w") as tar:
        tar.add(tmp_path / "source", "source")

    def make(name="tree"):
        checkout(tmp_path / "source.tar", recipe, tmp_path / name)
        return tmp_path / name

    return make


def commit(tree, message, old="", new="", *options):
    (tree / "code").write_text((tree / "code").read_text().replace(f"{old}\n", f"{new}\n", 1))
    Repository(tree).text("add", ".")
    Repository(tree).text("commit", "-m", message, *options)


def test_a_round_trip_of_the_real_series_changes_nothing_and_gives_the_tree_that_is_built(tmp_path):
    recipe = shutil.copytree(FOLDER, tmp_path / "recipe")
    checkout(source_archive(), recipe, tmp_path / "tree")
    assert export(tmp_path / "tree", recipe) == []
    assert sorted(patches().values()) == sorted(FOLDER.glob("patches/**/*.patch"))
    run("diff", "-r", "-x", ".git", tmp_path / "tree", unpack(source_archive(), tmp_path))


def test_no_patch_rewrites_anothers_lines(tmp_path):
    tree = tmp_path / "tree"
    checkout(source_archive(), FOLDER, tree)
    git = Repository(tree)
    upstream = git.text("rev-parse", "upstream")
    for commit in git.text("rev-list", "upstream..HEAD").split()[:-1]:
        for file in PatchSet(git.output("diff", f"{commit}^", commit).decode()):
            if removed := [f"-L{line.source_line_no},+1" for hunk in file for line in hunk if line.is_removed]:
                blame = git.text("blame", "--root", "-ls", *removed, f"{commit}^", "--", file.path)
                assert {line.split()[0] for line in blame.split("\n")} == {upstream}, file.path


def test_a_commit_begins_a_patch_which_joins_those_of_its_topic(new_tree, recipe):
    tree = new_tree()
    commit(tree, HEADER.format("First", "core/first"), "line 1", "one")
    commit(tree, HEADER.format("Second", "torch/second"), "line 10", "ten")
    commit(tree, HEADER.format("Third", "core/third"), "line 11", "eleven")
    export(tree, recipe)
    assert list(patches(recipe)) == ["core/first.patch", "core/third.patch", "torch/second.patch"]
    assert (recipe / "patches/core/first.patch").read_text() == HEADER.format("First", "").replace("Patch: ", "") + (
        "--- a/code\n+++ b/code\n@@ -1,6 +1,6 @@\n line 0\n \n-line 1\n+one\n \n line 2\n \n"
    )


def changes(recipe):
    return {
        name: [line for line in patch.decode().partition("\n@@")[2].split("\n") if line.startswith(("+", "-"))]
        for name, patch in read_series(recipe).patches.items()
    }


def test_a_change_goes_into_the_patch_whose_lines_it_rewrites_or_adjoins_or_that_it_names(new_tree, recipe):
    tree = new_tree()
    for name, number in [("a", 1), ("b", 10), ("c", 15)]:
        commit(tree, HEADER.format(name, f"core/{name}"), f"line {number}", name)
    export(tree, recipe)
    (tree / "code").write_text((tree / "code").read_text().replace("\na\n", "\nA\n"))
    commit(tree, "Two places\n\nPatch: core/b", "line 20", "B")
    commit(tree, "Beside it", "A", "A\nmore")
    commit(tree, "fixup! b", "line 25", "BB")
    commit(tree, "Take it back", "c", "line 15")
    assert 'folded a change to code from "Two places" into core/a' in export(tree, recipe)
    assert changes(recipe) == {
        "core/a": ["-line 1", "+A", "+more"],
        "core/b": ["-line 10", "+b", "-line 20", "+B", "-line 25", "+BB"],
    }
    assert not (recipe / "patches/core/c.patch").exists()


def test_new_files_go_to_added_and_removals_and_line_endings_survive(new_tree, recipe):
    tree = new_tree()
    (tree / "new file").write_text("draft")
    commit(tree, "Only a new file needs no header")
    (tree / "new file").write_bytes(b"\0final")
    (tree / "other").write_bytes(b"windows\r\nstill no newline")
    commit(tree, HEADER.format("Both", "core/both"))
    assert export(tree, recipe) == ["wrote added/new file", "wrote patches/core/both.patch", "wrote patches/series"]
    again = new_tree("again")
    assert (again / "new file").read_bytes() == b"\0final"
    assert (again / "other").read_bytes() == b"windows\r\nstill no newline"
    (again / "new file").unlink()
    (again / "other").unlink()
    commit(again, "Remove")
    assert "removed added/new file" in export(again, recipe)
    assert sorted(path.name for path in new_tree("last").iterdir()) == [".git", "code"]


def test_a_file_that_we_replace_leaves_the_patches_and_stays_ours(new_tree, recipe):
    tree = new_tree()
    commit(tree, HEADER.format("Change", "core/change"), "line 1", "one")
    export(tree, recipe)
    commit(tree, "Ours\n\nReplaces: code", "line 2", "two")
    export(tree, recipe)
    again = new_tree("again")
    commit(again, "More", "line 20", "twenty")
    assert export(again, recipe) == ["wrote added/code"]
    assert read_series(recipe).patches == {}
    assert read_series(recipe).added == {"code": (again / "code").read_bytes()}


def test_two_trees_keep_each_others_work_even_in_one_patch(new_tree, recipe):
    ours, theirs = new_tree("ours"), new_tree("theirs")
    commit(ours, HEADER.format("Ours", "torch/ours"), "line 20", "twenty")
    export(ours, recipe)
    (theirs / "new").write_text("theirs")
    commit(theirs, HEADER.format("Theirs", "torch/theirs"), "line 1", "one")
    export(theirs, recipe)
    commit(theirs, "More\n\nPatch: torch/ours", "line 10", "ten")
    export(theirs, recipe)
    commit(ours, "Louder", "twenty", "TWENTY")
    assert export(ours, recipe)[1:] == ["wrote patches/torch/ours.patch"]
    assert export(theirs, recipe) == []
    expected = LINES.replace("line 1\n", "one\n").replace("line 10", "ten").replace("line 20", "TWENTY")
    assert (ours / "code").read_text() == (theirs / "code").read_text() == expected
    assert (ours / "new").read_text() == "theirs"


def test_a_conflict_is_left_as_a_rebase_and_giving_that_up_loses_nothing(new_tree, recipe):
    ours, theirs = new_tree("ours"), new_tree("theirs")
    commit(theirs, HEADER.format("Theirs", "core/theirs"), "line 1", "one")
    export(theirs, recipe)
    commit(ours, HEADER.format("Ours", "core/ours"), "line 1", "ONE")
    for step in ("--abort", "--skip"):
        with pytest.raises(SeriesError, match="Finish the rebase"):
            export(ours, recipe)
        Repository(ours).text("rebase", step)
    assert export(ours, recipe) == []
    assert changes(recipe) == {"core/theirs": ["-line 1", "+one"]}


@pytest.mark.parametrize(
    ("message", "error"),
    [
        ("Far from any patch", "code:19 .* changed by: core/first"),
        ("No header\n\nPatch: core/new", "lacks a patch's header"),
        (HEADER.format("Odd", "core/odd").replace("correctness", "fun"), "Purpose: one of"),
        (HEADER.format("Path", "../52"), "needs a line like"),
        (None, "not committed:\n\\?\\? notes"),
    ],
)
def test_a_refused_export_changes_nothing(new_tree, recipe, message, error):
    tree = new_tree()
    commit(tree, HEADER.format("First", "core/first"), "line 1", "one")
    export(tree, recipe)
    if message:
        commit(tree, message, "line 9", "nine")
    else:
        (tree / "notes").touch()
    before = read_series(recipe), Repository(tree).text("rev-parse", "HEAD")
    with pytest.raises(SeriesError, match=error):
        export(tree, recipe)
    assert (read_series(recipe), Repository(tree).text("rev-parse", "HEAD")) == before


def test_other_folders_are_left_alone(new_tree, recipe, tmp_path):
    with pytest.raises(SeriesError, match="not an empty folder"):
        new_tree("source")
    with pytest.raises(SeriesError, match="was not made by"):
        export(tmp_path / "source", recipe)


def test_the_users_git_configuration_changes_nothing(new_tree, recipe, tmp_path, monkeypatch):
    tree = new_tree()
    commit(tree, HEADER.format("Change", "core/change"), "line 9", "nine")
    export(tree, recipe)
    (tmp_path / "git").mkdir()
    (tmp_path / "git/config").write_text("[diff]\nnoprefix\nsuppressBlankEmpty\n[commit]\ngpgsign\n[core]\nautocrlf\n")
    (tmp_path / "git/attributes").write_text("* binary\n")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("GIT_DIFF_OPTS", "-u1")
    assert export(new_tree("configured"), recipe) == []
