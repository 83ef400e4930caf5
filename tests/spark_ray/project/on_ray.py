import os
import sys
import tempfile
from pathlib import Path

from cases import case
from horovod.ship import ship
from programs.on_ray import start_ray
from shipping import Report, summary, work


def start(home, **options):
    python, sys.executable = sys.executable, os.environ["BLIND_PYTHON"]  # Ray starts its workers with it
    start_ray(home, cpus=2, **options)
    sys.executable = python


def executor(nics=None, **options):
    from horovod.ray import RayExecutor

    # Unless it is told the interface, an elastic job waits for a second host.
    started = RayExecutor(RayExecutor.create_settings(timeout_s=300, nics=nics), **options)
    started.start()
    return started


def trainer(function, **options):
    from ray.train import RunConfig, ScalingConfig
    from ray.train.torch import TorchTrainer

    places = RunConfig(storage_path=os.path.abspath("results"))
    return TorchTrainer(function, scaling_config=ScalingConfig(num_workers=2), run_config=places, **options)


def with_config(config):
    return work(Report(config["text"]))


def usual(home):
    start(home)
    workers = executor(num_workers=2)

    @case
    def plain():
        return workers.run(work, [Report("asked")])

    @case
    def shipped():
        return summary(workers.run(ship(work), [Report("asked")]))

    @case
    def edited():
        source = Path(__file__).parent / "training" / "report.py"
        source.write_text(source.read_text().replace("EDITION = 1", "EDITION = 2"))
        return summary(workers.run(ship(work), [Report("asked")]))

    def key_of(job):
        job.start()
        (key,) = job.run(lambda: os.environ["_HOROVOD_SECRET_KEY"])
        job.shutdown()
        return key

    workers.shutdown()

    @case
    def keys():
        from horovod.ray import RayExecutor

        settings = RayExecutor.create_settings(timeout_s=300)
        first, second = (RayExecutor(settings, num_workers=1) for _ in range(2))
        return [key_of(job) for job in (first, second, first)]

    @case
    def trainer_shipped():
        return summary([trainer(ship(with_config), train_loop_config={"text": "asked"}).fit().return_value])


def rare(home):
    start(home)

    @case
    def trainer_plain():
        trainer(with_config, train_loop_config={"text": "asked"}).fit()

    @case
    def trainer_without_config():
        return trainer(ship(lambda: work(Report("asked")).text)).fit().return_value

    def train(report):
        import horovod.torch as hvd

        hvd.init()
        return hvd.elastic.run(lambda _: hvd.allgather_object(work(report).text))(hvd.elastic.TorchState())

    @case
    def elastic_executor():
        from horovod.ray import ElasticRayExecutor

        job = ElasticRayExecutor(ElasticRayExecutor.create_settings(2, 2, timeout_s=300, nics={"lo"}))
        job.start()
        return job.run(ship(lambda: train(Report("asked"))))

    @case
    def elastic():
        return executor(nics={"lo"}, min_workers=2, max_workers=2).run(ship(train), [Report("asked")])


def own_way(home, cure):
    """Runs the line that `hvdkit imports` printed."""

    class Ray:
        init = staticmethod(lambda **options: start(home, **options))

    exec(cure.replace("PROJECT", os.environ["PROJECT"]), {"ray": Ray})

    @case
    def py_modules():
        return summary(executor(num_workers=2).run(work, [Report("asked")]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp") as home:
        globals()[sys.argv[1]](home, *sys.argv[2:])
        sys.modules["ray"].shutdown()
