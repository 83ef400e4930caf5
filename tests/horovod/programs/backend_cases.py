"""Runs a program's cases on every rank of torch.distributed's world."""

import json
import sys
import traceback

import torch.distributed as dist

CASES = []


def case(function):
    CASES.append(function)


def run_cases(**facts):
    """Prints this rank's line, with the cases that went wrong."""
    wrong = []
    for each in CASES:
        try:
            each()
        except Exception:
            wrong.append(each.__name__)
            traceback.print_exc()
        dist.barrier()
    sys.stdout.write(json.dumps({"rank": dist.get_rank(), **facts, "wrong": wrong}) + "\n")
