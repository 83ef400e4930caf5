"""What `scripts/matrix` runs in place of CI, whose 50 minutes on two cores leave time for only four compiles."""

FIXTURES = {"intel_install", "mvapich_install"}  # each is one more compile
TESTS = (
    # Each compiles for itself.
    "tests/install/routes/easybuild/test_install.py",
    "tests/install/test_at_a_centre.py",
    "tests/install/test_faults.py",
    "tests/install/test_guides.py",
    "tests/install/test_offline.py",
    "tests/install/test_other_mpis.py",
    "tests/install/test_main_job.py::test_hvdkit_works_outside_its_checkout[git]",
    # Each takes minutes with the shared build.
    "tests/checks/test_own_reframe.py",
    "tests/horovod/test_keras.py",
    "tests/horovod/test_keras_elastic.py",
    "tests/horovod/test_keras_oracle.py::test_keras2",
    "tests/horovod/test_launcher.py",
    "tests/horovod/test_launcher_in_slurm.py::test_other_launchers_reach_the_nodes",
    "tests/horovod/test_launcher_in_slurm.py::test_the_ranks_spread_over_the_nodes[gloo]",
    "tests/install/test_rebuilds.py::test_a_build_whose_extension_was_emptied",
    "tests/install/extend/test_extend.py::test_a_second_run_adds_a_kernel",
    "tests/install/extend/test_matching.py",
    "tests/install/test_tool_copy.py",
    "tests/spark_ray/",
    "tests/verify/test_all_modules.py",
    "tests/verify/test_interrupt.py",
    "tests/verify/test_killed.py",
    "tests/verify/test_on_four_nodes.py",
    "tests/verify/test_undecided.py",
    "tests/verify/test_scheduler_faults.py",
    "tests/verify/test_on_a_centres_slurm.py",
    "tests/verify/test_on_grid_engine.py",
    "tests/verify/test_on_slurm.py",
    "tests/verify/test_tune_on_slurm.py",
)
STILL_IN_CI = (
    "tests/verify/test_all_modules.py::test_the_guides_cron_line",
    "tests/verify/test_on_slurm.py::test_a_healthy_run_passes",
)


def is_too_slow_for_ci(item):
    if not item.get_closest_marker("build") or item.nodeid.startswith(STILL_IN_CI):
        return False
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    fixtures = {*item.fixturenames, *(value for value in parameters if isinstance(value, str))}
    return bool(FIXTURES & fixtures) or item.nodeid.startswith(TESTS)
