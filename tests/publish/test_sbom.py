"""A build's bill of materials."""

import hashlib
import json
import re
import tarfile

import pytest
import yaml

from hvdkit.plan.recipe import patches, recipe
from hvdkit.probe.toolchain import Nccl
from support.commands import run
from support.sbom import Environment, assert_agrees_with_pip, components, valid_sbom, versions

MIRROR = "https://ada:s3cret@mirror.example/t/tok-123/repository/private-name"


def test_a_real_build_has_what_pip_and_the_conda_solver_list(horovod):
    assert_agrees_with_pip(horovod)
    conda = components(valid_sbom(horovod.folder, every_patch=True), "conda")
    solved = yaml.safe_load((horovod.folder / "full.yml").read_text())["dependencies"][:-1]
    purls = (
        re.fullmatch(r"pkg:conda/(.*)@.*\?build=(.*)&channel=conda-forge&.*", each["purl"]) for each in conda.values()
    )
    assert sorted(f"{purl[1]}={conda[purl[1]]['version']}={purl[2]}" for purl in purls) == solved
    assert all(each["licenses"] and each["hashes"] for each in conda.values())
    assert set(re.findall(r"\w+://[^/]*", (horovod.folder / "sbom.cdx.json").read_text())) == {"http://cyclonedx.org"}


def test_a_real_build_has_the_sites_libraries_that_its_ranks_load(horovod):
    libraries, mpi = components(valid_sbom(horovod.folder), "library"), horovod.manifest["plan"]["mpi"]
    assert (libraries["libmpi"]["version"], libraries["libmpi"]["hashes"][0]["content"]) == (
        mpi["version"],
        mpi["sha256"],
    )
    assert libraries["libc"]["version"] == run("dpkg-query", "-Wf", "${Version}", "libc6").stdout
    assert libraries["libpmix"]["purl"].startswith("pkg:deb/")  # Open MPI opens it only once ranks run
    assert not [name for name in libraries if re.search("torch|tensorflow|horovod", name)]


def test_the_bundled_versions_are_those_of_horovods_source(horovod, workspace):
    with tarfile.open(workspace / "cache/source" / recipe().archive) as archive:

        def numbers(file, pattern):
            text = archive.extractfile(f"horovod-{recipe().version}/third_party/{file}").read().decode()
            return ".".join(re.findall(pattern + r" (\d+)\b", text))

        bundled = versions(valid_sbom(horovod.folder), "bundled")
        folders = {name.split("/")[2] for name in archive.getnames() if re.match("[^/]*/third_party/.", name)}
        assert {name.removesuffix("pp").lower() for name in bundled} == {name.lower() for name in folders}
        assert bundled["eigen"] == numbers("eigen/Eigen/src/Core/util/Macros.h", r"define EIGEN_[A-Z]{5}_VERSION")
        assert bundled["flatbuffers"] == numbers(
            "flatbuffers/include/flatbuffers/base.h", r"define FLAT\w+_VERSION_\w+"
        )
        assert bundled["gloo"] == numbers("gloo/CMakeLists.txt", r"set\(GLOO_VERSION_\w+")
        boost = "{}{:03}{:02}".format(*map(int, bundled["boost"].split(".")))
        assert boost == numbers("boost/config/include/boost/version.hpp", "define BOOST_VERSION")


@pytest.fixture
def environment(publish, tmp_path):
    return Environment(publish(), tmp_path / "scratch")


def test_horovod_has_its_patches_and_the_cves_that_they_resolve(environment):
    sbom = environment.sbom()
    horovod = components(sbom, "python")["horovod"]
    assert horovod["pedigree"]["ancestors"][0]["hashes"][0]["content"] == recipe().sha256
    listed = {
        patch["diff"]["url"].partition("/patches/")[2]: patch["resolves"] for patch in horovod["pedigree"]["patches"]
    }
    assert sorted(listed) == sorted(patches())
    assert [each["id"] for each in sbom["vulnerabilities"]] == ["CVE-2024-10190", "CVE-2026-31234"]
    for each in sbom["vulnerabilities"]:
        assert (each["analysis"]["state"], each["affects"]) == ("resolved_with_pedigree", [{"ref": horovod["bom-ref"]}])
        (patch,) = [name for name, issues in listed.items() if each["id"] in [issue.get("id") for issue in issues]]
        assert patch == "security/messages.patch" and patch in each["analysis"]["detail"]
    assert "gloo" not in components(sbom, "bundled")  # this build has none


def test_a_build_with_gloo_records_the_hole_that_is_closed_in_it(environment):
    plan = environment.manifest.plan
    plan = plan.model_copy(update={"environment": plan.environment.model_copy(update={"gloo": True})})
    environment.manifest = environment.manifest.model_copy(update={"plan": plan})
    sbom = environment.sbom()
    (hole,) = [each for each in sbom["vulnerabilities"] if each["id"] == "pytorch/gloo#509"]
    assert hole["affects"] == [{"ref": components(sbom, "bundled")["gloo"]["bom-ref"]}]
    assert hole["analysis"]["state"] == "resolved_with_pedigree"


@pytest.mark.parametrize(
    ("channels", "url", "named"),
    [
        (["conda-forge"], MIRROR, "conda-forge"),
        (["conda-forge"], "file:///home/ada/private-name/conda/", "conda-forge"),
        (["lab", "conda-forge"], f"{MIRROR}/lab/linux-64", "lab"),
        ([MIRROR, "conda-forge"], MIRROR, None),
        (None, f"{MIRROR}/conda-forge", "conda-forge"),
        (None, "https://mirror.example/t/tok-123", None),
    ],
)
def test_a_channel_is_named_but_nothing_of_its_mirror(environment, channels, url, named):
    environment.add_conda("zlib-1.3-h1_0", channel=url, url=f"{url}/linux-64/zlib-1.3-h1_0.conda")
    environment.add_python("horovod-0.28.1+openmpi.dist-info/direct_url.json", json.dumps({"url": MIRROR}))
    environment.add_python("lab-1.dist-info/METADATA", f"Name: lab\nVersion: 1\nRequires-Dist: horovod @ {MIRROR}")
    spec = environment.manifest.spec
    stack = channels and spec.stack_content.model_copy(update={"channels": channels})
    sbom = environment.sbom(spec=spec.changed(stack_content=stack))
    channel = f"&channel={named}" if named else ""
    assert (
        components(sbom, "conda")["zlib"]["purl"]
        == f"pkg:conda/zlib@1.3?build=h1_0{channel}&subdir=linux-64&type=conda"
    )
    assert not re.search("ada:|s3cret|mirror.example|tok-123|private-name", json.dumps(sbom))
    assert {"ref": "python:lab", "dependsOn": ["python:horovod"]} in sbom["dependencies"]


def test_each_way_to_state_a_licence(environment):
    classifier = "Classifier: License :: OSI Approved :: "
    stated = {
        "License-Expression: MIT OR Apache-2.0\nLicense: other": [{"expression": "MIT OR Apache-2.0"}],
        f"License: MIT\n{classifier}MIT License": [{"license": {"id": "MIT"}}],
        f"License: Copyright\n        all rights\n{classifier}BSD License": [{"license": {"name": "BSD License"}}],
        f"License: UNKNOWN\n{classifier}A\n{classifier}B": [{"license": {"name": "A"}}, {"license": {"name": "B"}}],
        "License: Lab's own (ask <us>)\n        more": [{"license": {"name": "Lab's own (ask <us>)"}}],
        "": None,
    }
    for number, text in enumerate(stated):
        environment.add_python(f"p{number}-1.dist-info/METADATA", f"Name: p{number}\nVersion: 1\n{text}")
    found = components(environment.sbom(), "python")
    assert [found[f"p{number}"].get("licenses") for number in range(len(stated))] == list(stated.values())


def test_an_untidy_environment_is_listed_as_well_as_it_can_be(environment, caplog):
    environment.add_python("Old_Tool.egg-info/PKG-INFO", "Name: Old.Tool\nVersion: 2.0")
    environment.add_python("distutils_era-3-py3.11.egg-info", "Name: distutils-era\nVersion: 3")
    environment.add_python(
        "latin-4.dist-info/METADATA", "Name: latin\nVersion: 4\nLicense: \xa9 Jos\xe9".encode("latin-1")
    )
    environment.add_python("emptied-5.dist-info/RECORD", "")
    environment.add_python("~atin-1.dist-info/METADATA", "Name: removed\nVersion: 1")
    environment.add_conda("cut-off-6-h1_0").write_text("{")
    sbom = environment.sbom()
    expected = {"old-tool": "2.0", "distutils-era": "3", "latin": "4", "emptied": "5", "horovod": "0.28.1+openmpi"}
    assert (versions(sbom, "python"), versions(sbom, "conda")) == (expected, {"cut-off": "6"})
    assert "emptied-5" in caplog.text and "cut-off-6" in caplog.text


def test_the_compiler_is_listed_but_not_as_part_of_the_build(environment):
    environment.add_conda("libgcc-16-h1_0")
    environment.add_conda("libgcc-14-h1_0", environment.places.toolchain)
    sbom = environment.sbom()
    scopes = [components(sbom, kind)["libgcc"] for kind in ("conda", "toolchain")]
    assert [(each["version"], each["scope"]) for each in scopes] == [("16", "required"), ("14", "excluded")]


def test_libraries_of_the_system_of_the_site_and_of_a_wheel(environment, tmp_path):
    plan, sites = environment.manifest.plan, tmp_path / "sw" / "libucp.so.0.0.0"
    nccl, other = (environment.site_packages / "nvidia" / name for name in ("libnccl.so.2", "libcublas.so.12"))
    for path in (sites, nccl, other):
        path.parent.mkdir(exist_ok=True)
        path.write_text(path.name)
    plan = plan.model_copy(update={"nccl": Nccl(include=nccl.parent, library=nccl, version="2.27.3")})
    sbom = environment.sbom([plan.mpi.library, sites, nccl, other], plan=plan)
    expected = {"libmpi": plan.mpi.version, "libnccl": "2.27.3", "libucp": None, "python": "3.13.1"}
    assert versions(sbom, "library") == expected
    libraries = components(sbom, "library")
    assert libraries["libucp"]["hashes"][0]["content"] == hashlib.sha256(sites.read_bytes()).hexdigest()
    assert libraries["libnccl"]["purl"] == "pkg:generic/nccl@2.27.3"
    assert re.fullmatch(r"pkg:deb/\w+/libopenmpi\w+@.*\?arch=\w+&distro=.*", libraries["libmpi"]["purl"])
