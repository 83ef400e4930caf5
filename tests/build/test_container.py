"""The Apptainer definition, built by real Apptainer on a clean Debian root. Needs root, debootstrap and apptainer."""

import json
import os
import shutil

import pytest

from support.commands import run
from support.machine import fresh_clone

pytestmark = [
    pytest.mark.matrix,
    pytest.mark.skipif(os.geteuid() or not all(map(shutil.which, ["debootstrap", "apptainer"])), reason=__doc__),
]


def test_the_image_holds_a_horovod_that_verifies(scratch):
    base, image = scratch / "debian", scratch / "image"
    run("debootstrap", "--variant=minbase", "--include=ca-certificates", "bookworm", base)
    # The root reaches packages as this machine does.
    shutil.copytree("/usr/local/share/ca-certificates", base / "usr/local/share/ca-certificates", dirs_exist_ok=True)
    run("chroot", base, "update-ca-certificates")
    (base / "etc/pip.conf").write_text("[global]\ncert = /etc/ssl/certs/ca-certificates.crt\n")
    bundle = "/etc/ssl/certs/ca-certificates.crt"
    network = {f"APPTAINERENV_{name}": bundle for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")}
    network["APPTAINERENV_HVDKIT_BENCHMARKS"] = "none"
    arguments = ["--build-arg", "BOOTSTRAP=localimage", "--build-arg", f"BASE={base}"]
    run(
        "apptainer",
        "build",
        "--sandbox",
        *arguments,
        image,
        "envs/horovod.def",
        cwd=fresh_clone(scratch / "c"),
        env=network,
    )

    inside = ["apptainer", "exec", "--cleanenv", "--no-home", "--bind", f"{scratch}:/mnt", image]
    verified = json.loads(run(*inside, "hvdkit", "verify", "--json", "--results", "/mnt/results", cwd="/").stdout)
    assert (verified["passed"], verified["module"]) == (True, "horovod/0.28.1-tensorflow-intelmpi")
