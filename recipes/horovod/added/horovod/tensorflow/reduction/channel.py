"""The collectives of one optimizer or tape. Each is named by its place in the step, and by nothing in the graph."""

import os
from dataclasses import dataclass
from typing import Any

import horovod.tensorflow as hvd
import tensorflow as tf
from horovod.tensorflow import tracing


@dataclass(frozen=True)
class Channel:
    name: str
    device_dense: str
    device_sparse: str
    compression: Any
    sparse_as_dense: bool
    op: int
    gradient_predivide_factor: float
    process_set: Any

    def is_alone(self) -> bool:
        """Whether this rank has nobody to reduce with. An elastic job may grow after a step was traced."""
        return not _elastic() and not (self.process_set.included() and self.process_set.size() > 1)

    def carries_sparse(self) -> bool:
        return not self.sparse_as_dense and self.op in (hvd.Average, hvd.Sum)

    def is_elementwise(self) -> bool:
        """Whether tensors can be joined. Adasum, and perhaps a user's compression, look at each as a whole."""
        ours = hvd.Compression.none, hvd.Compression.fp16, hvd.Compression.bf16
        return self.op != hvd.Adasum and self.compression in ours

    def dense(self, gradients: list[Any], label: str) -> list[Any]:
        factor = self.gradient_predivide_factor if self.op == hvd.Average else 1.0
        options = {"op": self.op, "compression": self.compression, "device_dense": self.device_dense}
        options |= {"prescale_factor": 1 / factor, "postscale_factor": factor}
        return list(self._run(hvd.grouped_allreduce, gradients, label, **options))

    def sparse(self, values: Any, indices: Any, position: int) -> tuple[Any, Any]:
        """All ranks' rows, with 64-bit indices: a rank without this gradient can't know which the others use."""
        rows = tf.IndexedSlices(values, tf.cast(indices, tf.int64))
        rows = self._run(hvd.allreduce, rows, f"gradient_{position}", op=self.op, device_sparse=self.device_sparse)
        return rows.values, rows.indices

    def mean(self, flags: Any, label: str) -> Any:
        """An average of float32, like most gradients, so that Horovod can fuse it with them."""
        return self._run(hvd.allreduce, flags, label, op=hvd.Average, device_dense=self.device_dense)

    def combine(self, values: Any, op: int, label: str) -> Any:
        return self._run(hvd.allreduce, values, label, op=op)

    def gather(self, rows: Any, label: str) -> Any:
        return self._run(hvd.allgather, rows, label)

    def _run(self, collective: Any, inputs: Any, label: str, **options: Any) -> Any:
        name = hvd.mpi_ops._normalize_name(f"{self.name}_{label}")

        def send() -> Any:
            with tracing.exactly_named(name):
                return collective(inputs, name=name, ignore_name_scope=True, process_set=self.process_set, **options)

        if _elastic() and self.process_set.process_set_id != 0:  # a rank may enter or leave the set
            return tf.cond(hvd.process_set_included_op(self.process_set.process_set_id) == 1, send, lambda: inputs)
        return inputs if self.is_alone() else send()


def _elastic() -> bool:
    return bool(int(os.environ.get("HOROVOD_ELASTIC", 0)))
