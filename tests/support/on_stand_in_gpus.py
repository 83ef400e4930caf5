"""What a rank needs to run on a node of stand_in_gpus.py. Its tensors stay in host memory."""

import shutil


def nccl_log(node, host, rank):
    text = (node / "nccl").read_text().format(rank=rank, peer=rank ^ 1, remote=rank ^ 2)
    return "".join(f"{host}:{rank}:1 [0] NCCL INFO {line}\n" for line in text.splitlines())


def as_its_gpu_computes(node, gpu, rows):
    if (node / f"gpu{gpu}/flips_a_bit").exists():
        rows[7][7] += 2**-10
    return rows


def let_time_pass(node):
    if (node / "during").exists():
        shutil.copytree(node / "during", node, dirs_exist_ok=True)
