"""On two ranks: operations that need each of TensorFlow's two libraries, while the autotuner runs."""

import horovod.tensorflow as hvd
import tensorflow as tf

hvd.init()
rank = hvd.rank()
assert hvd.size() == 2

variable = tf.Variable([float(rank)])
hvd.broadcast_([variable], root_rank=1)
assert variable.numpy().tolist() == [1.0]

assert hvd.reducescatter(tf.range(5.0), op=hvd.Sum).numpy().tolist() == ([0, 2, 4], [6, 8])[rank]
for _ in range(60):
    assert hvd.allreduce(tf.ones(1), op=hvd.Sum, name="step").numpy().tolist() == [2]
hvd.shutdown()
print(f"rank {rank} passed")
