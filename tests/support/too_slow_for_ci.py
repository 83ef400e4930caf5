"""What `scripts/matrix` runs in place of CI, which has about half an hour on two cores."""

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
    "tests/horovod/test_keras_oracle.py::test_keras3[backup_",
    "tests/horovod/test_keras_oracle.py::test_keras3[elastic_reset_",
    "tests/horovod/test_keras_oracle.py::test_keras3[random_fit_",
    "tests/horovod/test_keras_oracle.py::test_keras3[uneven_data_from-",
    "tests/horovod/test_launcher.py",
    "tests/horovod/test_launcher_in_slurm.py::test_hydra",
    "tests/horovod/test_launcher_in_slurm.py::test_on_slingshot",
    "tests/horovod/test_launcher_in_slurm.py::test_other_launchers_reach_the_nodes",
    "tests/horovod/test_launcher_in_slurm.py::test_the_ranks_spread_over_the_nodes[gloo]",
    "tests/horovod/test_shared_memory.py::test_unequal_hosts_under_gloo",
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
    # Slow, and about what is beside the main job, or has a quicker test too.
    "tests/diagnose/job/test_planted_jobs.py::test_one_slow_rank",
    "tests/gpu_kit/test_run.py",
    "tests/horovod/test_keras_examples.py",
    "tests/horovod/test_torch_examples.py::test_mnist_learns",
    "tests/install/routes/easybuild/test_command.py::test_a_failed_compile",
    "tests/install/routes/easybuild/test_command.py::test_verify_runs_a_module_that_is_not_hvdkits",
    "tests/install/test_stack_wheels.py::test_a_bundle_serves",
    "tests/install/test_stack_wheels.py::test_an_open_python",
    "tests/jobs/test_staging.py::test_a_cancelled_job",
    "tests/jobs/test_staging.py::test_with_no_room",
    "tests/verify/test_cluster.py::test_a_larger_cluster",
    "tests/verify/test_on_this_host.py::test_bfloat16_is_checked_only",
    "tests/verify/test_on_this_host.py::test_the_compile_check_fails",
)
# One test of each thing that hvdkit exists for.
STILL_IN_CI = (
    "tests/horovod/test_keras_oracle.py::test_keras2[different_heads-",
    "tests/horovod/test_keras_oracle.py::test_keras2[keras2_",
    "tests/horovod/test_keras_oracle.py::test_keras2[short_last_batch]",
    "tests/horovod/test_keras_oracle.py::test_keras3[backup_and_restore-shared]",
    "tests/horovod/test_keras_oracle.py::test_keras3[elastic_reset_goes_on_within_the_epoch-commit_first]",
    "tests/horovod/test_keras_oracle.py::test_keras3[random_fit_in_float32-0]",
    "tests/horovod/test_keras_oracle.py::test_keras3[uneven_data_from-unknown_length]",
    "tests/horovod/test_launcher.py::test_each_job_has_one_key",
    "tests/horovod/test_launcher.py::test_key_and_token_stay_off",
    "tests/install/test_faults.py::test_a_killed_install_leaves_a_dead_lock_and_no_module[conda packages]",
    "tests/verify/test_on_slurm.py::test_intel_mpi_passes",
    "tests/verify/test_on_slurm.py::test_mvapich_passes",
    "tests/verify/test_on_slurm.py::test_the_wrong_pmi_fails",
    "tests/verify/test_scheduler_faults.py::test_a_job_passes_after_a_requeue_and_an_outage[squeue]",
    "tests/verify/test_all_modules.py::test_the_guides_cron_line",
    "tests/verify/test_on_slurm.py::test_a_healthy_run_passes",
)


def is_too_slow_for_ci(item):
    if not item.get_closest_marker("build") or item.nodeid.startswith(STILL_IN_CI):
        return False
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    fixtures = {*item.fixturenames, *(value for value in parameters if isinstance(value, str))}
    return bool(FIXTURES & fixtures) or item.nodeid.startswith(TESTS)
