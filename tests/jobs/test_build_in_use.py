"""Which build `hvdkit job` runs."""

import pytest

from hvdkit.probe.virtual_environment import RECORD_NAME, ExtendedEnvironment
from support.commands import hvdkit, hvdkit_json, refusal
from support.published import delete


@pytest.fixture
def builds(publish):
    """The live build, and a newer one that isn't."""
    return publish(), publish()


def on_top_of(manifest, folder):
    folder.mkdir()
    record = ExtendedEnvironment(build=manifest.build, build_folder=manifest.folder)
    (folder / RECORD_NAME).write_text(record.model_dump_json())
    return folder


def chosen(*words, **env):
    answer = hvdkit_json("job", *words, "--", "true", env=env)
    return answer["build"], answer["environment"]


def test_the_live_build_is_taken_before_a_newer_one(builds, prefix):
    assert chosen("--prefix", prefix.path) == (builds[0].build, None)


def test_the_loaded_module_brings_its_prefix_and_stays_the_jobs_build(builds, prefix):
    (prefix.path / "site.toml").write_text('[scheduler]\nkind = "slurm"\naccount = "physics"')
    assert chosen(HVDKIT_BUILD=builds[1].folder) == (builds[1].build, None)
    script = hvdkit("job", "--", "true", env={"HVDKIT_BUILD": builds[0].folder, "LMOD_CMD": "lmod"}).stdout
    assert f"module load {builds[0].build}\n" in script
    assert "--account=physics" in script


def test_the_active_environment_wins_over_the_loaded_module(builds, tmp_path):
    shell = {"VIRTUAL_ENV": on_top_of(builds[1], tmp_path / "mine"), "HVDKIT_BUILD": builds[0].folder}
    assert chosen(**shell) == chosen(builds[1].build, **shell) == (builds[1].build, str(tmp_path / "mine"))
    other = hvdkit("job", builds[0].module, "--", "true", env=shell)
    assert "isn't used" in other.stderr
    assert "mine" not in other.stdout


def test_a_virtual_environment_made_by_hand_counts_if_it_sees_the_build(builds, prefix, tmp_path):
    for sees, expected in (("true", (builds[1].build, str(tmp_path))), ("false", (builds[0].build, None))):
        (tmp_path / "pyvenv.cfg").write_text(
            f"home = {builds[1].folder}/env/bin\ninclude-system-site-packages = {sees}"
        )
        assert chosen("--prefix", prefix.path, VIRTUAL_ENV=tmp_path) == expected


def test_so_does_the_environment_that_horovod_was_installed_into(builds, publish, plan, prefix, tmp_path):
    own = publish(
        environment=plan.environment.model_copy(update={"users_own": True, "python": tmp_path / "bin/python"})
    )
    assert chosen(HVDKIT_PREFIX=prefix.path, CONDA_PREFIX=tmp_path, HVDKIT_BUILD=builds[0].folder) == (own.build, None)


def test_a_prefix_on_the_command_line_wins_over_a_module_from_another(builds, prefix):
    assert chosen("--prefix", prefix.path, HVDKIT_BUILD="/elsewhere/builds/1") == (builds[0].build, None)


def test_a_build_that_is_gone_is_not_replaced_in_silence(builds, prefix, tmp_path):
    mine = on_top_of(builds[1], tmp_path / "mine")
    delete(prefix, builds[1])
    assert "load it again" in refusal("job", "--", "true", env={"HVDKIT_BUILD": builds[1].folder})
    assert "hvdkit doctor --python" in refusal("job", "--", "true", env={"VIRTUAL_ENV": mine})


def test_a_command_that_is_given_no_module_says_which_build_it_took_and_why(builds, prefix, tmp_path):
    def said(*words, **env):
        return hvdkit(*words, env={"HVDKIT_PREFIX": prefix.path, **env}).stderr

    live, newer = (each.build for each in builds)
    job, mine = ("job", "--", "true"), on_top_of(builds[1], tmp_path / "mine")
    assert f"{live}: the live build" in said(*job)
    assert f"{newer}: the loaded module" in said(*job, HVDKIT_BUILD=builds[1].folder)
    assert f"{newer}: that of the active environment, {mine}" in said(*job, VIRTUAL_ENV=mine)
    assert f"{newer}: the newest build" in said("tune", "--forget")
    assert newer not in said("job", newer, "--", "true")
