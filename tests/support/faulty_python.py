#!/usr/bin/env python3
"""Takes the place of `python -m PROGRAM` in a check, and first plants the faults that $FAULTS names."""

import atexit
import importlib
import itertools
import json
import os
import runpy
import signal
import socket
import sys
import time
from pathlib import Path

import on_stand_in_gpus

PACED_SECONDS = 0.4


def wrap(owner, name, changed):
    """`changed` gets the original's result."""
    original = getattr(owner, name)
    setattr(owner, name, lambda *args, **options: changed(original(*args, **options)))


def on_rank_1(action):
    hvd = importlib.import_module("horovod.torch")
    wrap(hvd, "allgather", lambda result: action() if hvd.rank() == 1 else result)


def killed():
    on_rank_1(lambda: os.kill(os.getpid(), signal.SIGKILL))


def hang():
    on_rank_1(signal.pause)


def hang_until_requeued():
    if "SLURM_RESTART_COUNT" not in os.environ:
        hang()


def slow_node():
    if socket.gethostname() == "node2":
        sleep = time.sleep
        time.sleep = lambda seconds: sleep(3 * seconds)


def noisy(only_single_steps=False):
    """On two nodes, every other repeat of the paced model takes three times as long."""
    with open(f"{sys.argv[-1]}/options.json") as file:
        options = json.load(file)
    if options["nodes"] > 1 and not (only_single_steps and options["steps"] > 1):
        sleep, calls = time.sleep, itertools.count()

        def unevenly(seconds):
            is_a_step = seconds == PACED_SECONDS  # waiting for a subprocess sleeps too
            sleep(seconds * (3 if is_a_step and next(calls) // options["steps"] % 2 else 1))

        time.sleep = unevenly


def noisy_single_steps():
    noisy(only_single_steps=True)


def busy_network_at_first():
    """Until `verify` measures again."""
    if "-again/" not in os.path.abspath(sys.argv[-1]):
        wrap(importlib.import_module("horovod.torch"), "allreduce", lambda result: (time.sleep(0.1), result)[1])


def wrong_values():
    hvd = importlib.import_module("horovod.torch")
    for name in ("allreduce", "allgather", "broadcast", "alltoall", "reducescatter"):
        wrap(hvd, name, lambda result: result + 1)


def short_average_over_one_rank():
    """Like NCCL before 2.29.7."""
    hvd = importlib.import_module("horovod.torch")
    original = hvd.allreduce

    def allreduce(tensor, **options):
        result = original(tensor, **options)
        if options.get("op") == hvd.Average and options["process_set"].size() == 1:
            result[len(result) // 4 * 4 :] = 0
        return result

    hvd.allreduce = allreduce


def bfloat16_through_float16():
    hvd = importlib.import_module("horovod.torch")
    wrap(hvd, "broadcast", lambda result: result.half().to(result.dtype))


def no_bfloat16():
    """Like Horovod 0.28.1."""
    hvd = importlib.import_module("horovod.torch")
    del hvd.Compression.bf16
    for name in [name for name in vars(hvd.mpi_ops.mpi_lib) if "BFloat16" in name]:
        delattr(hvd.mpi_ops.mpi_lib, name)


def no_learning():
    importlib.import_module("torch._dynamo")  # which the optimizer would import while Horovod spins beside it
    optim = importlib.import_module("torch.optim")
    original = optim.SGD.step
    optim.SGD.step = lambda self, *args: (self.zero_grad(), original(self, *args))


def ddp_without_exchange():
    importlib.import_module("torch.nn.parallel").DistributedDataParallel = lambda model: model


def no_exchange():
    """What upstream Horovod does with Keras 3: no error, and each rank trains its own model."""
    os.environ["HOROVOD_CHECK_REPLICAS"] = "0"
    importlib.import_module("horovod.tensorflow.keras").DistributedOptimizer = lambda optimizer: optimizer


def one_core():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def stand_in_gpus():
    host = socket.gethostname()
    node = Path(os.environ["STAND_IN_NODES"], host)
    os.environ["STAND_IN_NODE"] = str(node)
    hardware, pytorch = (importlib.import_module(f"programs.{name}") for name in ("hardware", "with_pytorch"))
    hardware.sysfs.ROOT, hardware.COPIES, hardware.SECONDS = node / "sys", 2, 0
    importlib.import_module("programs.sweep").LARGEST_MESSAGE["gpu"] = 0
    framework, hvd, digest = pytorch.Framework, pytorch.hvd, hardware.digest

    def use_gpu(self, index):
        log = Path(os.environ["NCCL_DEBUG_FILE"].replace("%h", host).replace("%p", str(os.getpid())))
        log.write_text(on_stand_in_gpus.nccl_log(node, host, hvd.rank()))

    framework.use_gpu, framework.on_gpu = use_gpu, lambda self, tensor: True
    hardware.digest = lambda rows: digest(on_stand_in_gpus.as_its_gpu_computes(node, hvd.local_rank(), rows))
    wrap(
        importlib.import_module("programs.sweep"),
        "fill_the_link",
        lambda found: on_stand_in_gpus.let_time_pass(node) or found,
    )


def crash_at_exit():
    atexit.register(os._exit, 3)


sys.path[0] = os.getcwd()  # first, or the keras.py beside this file hides Keras
for fault in os.environ["FAULTS"].split():
    globals()[fault]()
_, _, *sys.argv = sys.argv
runpy.run_module(sys.argv[0], run_name="__main__")
