"""On two ranks: everything that the PyTorch extension asks of PyTorch's headers, and the core's float16 arithmetic."""

import horovod.torch as hvd
import torch
from torch.testing import assert_close

alone = hvd.ProcessSet([1])
hvd.init(process_sets=[alone])
rank = hvd.rank()
assert hvd.size() == 2
assert not hvd.cuda_built()

# 1003 elements: the SIMD loops take eight at a time, and the rest goes through the software conversion.
first, second = torch.randn(2, 1003, generator=torch.Generator().manual_seed(0)).half()
mine = (first, second)[rank]
expected = {
    hvd.Sum: first + second,
    hvd.Min: torch.minimum(first, second),
    hvd.Max: torch.maximum(first, second),
    hvd.Product: first * second,
}
for op, result in expected.items():
    assert_close(hvd.allreduce(mine, op=op), result, rtol=0, atol=0)
assert_close(hvd.allreduce(mine, op=hvd.Average), (first + second) / 2)

rows = torch.arange(10.0).reshape(5, 2)
assert_close(hvd.reducescatter(rows, op=hvd.Sum), 2 * (rows[:3], rows[3:])[rank])
assert_close(hvd.allgather(torch.full([rank + 1], rank)), torch.tensor([0, 1, 1]))
assert_close(hvd.alltoall(torch.tensor([0, 1]) + 2 * rank), torch.tensor([0, 2]) + rank)
assert_close(hvd.broadcast(torch.tensor([rank]), root_rank=1), torch.tensor([1]))
for total in hvd.grouped_allreduce([rows, rows], op=hvd.Sum):
    assert_close(total, 2 * rows)
if alone.included():
    assert_close(hvd.allreduce(rows, op=hvd.Sum, process_set=alone, name="alone"), rows)
    assert_close(hvd.allreduce(rows, op=hvd.Sum, name="with a rank that has joined"), rows)
hvd.join()
hvd.shutdown()
print(f"rank {rank} passed")
