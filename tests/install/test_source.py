import functools
import http.server
import threading
import zipfile

import pytest

from hvdkit.errors import StepError
from hvdkit.install.patching import PatchError, apply_patch
from hvdkit.install.routes.direct import cached_wheel, keep_wheel
from hvdkit.install.source import fetch_archive, unpack
from hvdkit.install.sources import Sources
from hvdkit.journal import Journal
from hvdkit.plan.recipe import patches, recipe
from hvdkit.site.model import Mirrors
from support.commands import run


def test_the_series_gives_the_same_tree_as_gnu_patch(workspace, tmp_path):
    archive = fetch_archive(Sources(workspace / "cache", Mirrors()), Journal(tmp_path / "log"))
    ours, theirs = unpack(archive, tmp_path / "ours"), unpack(archive, tmp_path / "theirs", series=[])
    for patch in patches().values():
        run("patch", "-p1", "--fuzz=0", "--no-backup-if-mismatch", "-i", patch, cwd=theirs)
    assert run("diff", "-r", ours, theirs, check=False).stdout == ""


def test_a_patch_applies_at_an_offset_but_never_to_other_text(tmp_path):
    (tmp_path / "p").write_text("Why\n\n--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n-b\n\\ No newline at end of file\n+c\n")
    (tmp_path / "f").write_text("new\na\nb")
    apply_patch(tmp_path / "p", tmp_path)
    assert (tmp_path / "f").read_text() == "new\na\nc\n"
    with pytest.raises(PatchError, match="doesn't apply to f"):
        apply_patch(tmp_path / "p", tmp_path)


def test_a_wrong_archive_from_a_mirror_is_refused_and_its_password_kept_out_of_the_log(tmp_path):
    project = tmp_path / "mirror" / "horovod"
    project.mkdir(parents=True)
    (project / "index.html").write_text(f'<a href="{recipe().archive}">{recipe().archive}</a>')
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=project.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        sources = Sources(tmp_path / "cache", Mirrors(pypi=f"http://me:s3cret@127.0.0.1:{server.server_port}/"))
        with pytest.raises(StepError, match="404") as missing:
            fetch_archive(sources, Journal(tmp_path / "log"))
        (project / recipe().archive).write_bytes(b"cut short")
        with pytest.raises(StepError, match="sha256"):
            fetch_archive(sources, Journal(tmp_path / "log"))
        server.shutdown()
    assert "s3cret" not in str(missing.value) + (tmp_path / "log").read_text()
    assert not list((tmp_path / "cache" / "source").glob("[!.]*"))


def test_a_damaged_wheel_in_the_cache_counts_as_none(tmp_path):
    with zipfile.ZipFile(tmp_path / "horovod.whl", "w") as wheel:
        wheel.writestr("horovod/__init__.py", "intact")
    keep_wheel(tmp_path, "key", tmp_path / "horovod.whl")
    kept = cached_wheel(tmp_path, "key")
    for damaged in (kept.read_bytes().replace(b"intact", b"broken"), kept.read_bytes()[:40]):
        kept.write_bytes(damaged)
        assert cached_wheel(tmp_path, "key") is None
