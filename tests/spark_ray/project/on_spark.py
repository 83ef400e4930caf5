import contextlib
import io
import os
import shutil
import sys

import estimator_cases
import horovod.spark
import psutil
import reader_cases
from cases import case
from horovod.ship import ship
from pyspark.sql import SparkSession
from shipping import Report, summary, work


def start():
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=os.environ["BLIND_PYTHON"])
    os.environ.update(HOROVOD_GLOO_TIMEOUT_SECONDS="300")
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # starts sooner on few cores
    }
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


def with_a_file(report):
    import settings
    from pyspark import SparkFiles

    with open(SparkFiles.get("word.txt")) as file:
        return [report, settings.HIDDEN, file.read(), __import__("training.nets.sizes").nets.sizes.hidden()]


def add_files(context):
    project = os.environ["PROJECT"]
    context.addPyFile(shutil.make_archive("training", "zip", project, "training"))
    context.addPyFile(f"{project}/settings.py")
    context.addFile(f"{project}/training/word.txt")


def usual(spark):
    @case
    def plain():
        said = io.StringIO()
        try:
            with contextlib.redirect_stderr(said):
                horovod.spark.run(work, (Report("asked"),), num_proc=1)
        except RuntimeError:
            return said.getvalue()

    @case
    def shipped():
        return summary(horovod.spark.run(ship(work), (Report("asked"),), num_proc=2))

    @case
    def password():
        def look():
            lines = [" ".join(process.info["cmdline"] or []) for process in psutil.process_iter(["cmdline"])]
            return [os.environ["LAB_PASSWORD"], any("gloo_exec_fn" in line for line in lines), "hunter2" in str(lines)]

        return horovod.spark.run_elastic(look, num_proc=1, env={"LAB_PASSWORD": "hunter2"})

    case(reader_cases.reader)
    estimator_cases.usual(spark)

    @case
    def py_files():  # last, since nothing takes them away again
        add_files(spark.sparkContext)
        return horovod.spark.run(with_a_file, ("asked",), num_proc=2, env={"PYTHONPATH": "/nowhere"})


def rare(spark):
    def gather(report):
        import horovod.torch as hvd

        hvd.init()
        return hvd.elastic.run(lambda _: hvd.allgather_object(work(report).text))(hvd.elastic.TorchState())

    def controller(report):
        import horovod.torch as hvd

        hvd.init()
        return [hvd.mpi_enabled(), *hvd.allgather_object(work(report).text)]

    @case
    def mpi():
        return horovod.spark.run(ship(controller), (Report("asked"),), num_proc=2, use_mpi=True)

    @case
    def elastic():
        return horovod.spark.run_elastic(ship(gather), (Report("asked"),), num_proc=2)

    estimator_cases.rare(spark)

    @case
    def py_files():
        add_files(spark.sparkContext)
        return horovod.spark.run(with_a_file, ("asked",), num_proc=2, use_mpi=True)


if __name__ == "__main__":
    with start() as session:
        globals()[sys.argv[1]](session)
