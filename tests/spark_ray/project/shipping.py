"""What every launcher is given, and what is kept of its answer."""

from dataclasses import asdict

from training.report import Report, extend


def work(report):
    return extend(report)


def summary(results):
    return [asdict(result) | {"own_class": type(result) is Report} for result in results]
