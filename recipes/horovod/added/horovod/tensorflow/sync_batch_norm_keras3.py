"""SyncBatchNormalization for Keras 3."""

from typing import Any

import keras
from horovod.tensorflow.moments import pooled_moments


class SyncBatchNormalization(keras.layers.BatchNormalization):
    """Synchronous batch normalization. Stats are synchronized across all workers during training."""

    def __init__(self, fused: bool | None = False, **kwargs: Any) -> None:
        if fused in (True, None):
            raise ValueError("SyncBatchNormalization does not support fused=True.")
        super().__init__(**kwargs)

    def _moments(self, inputs: Any, mask: Any) -> tuple[Any, Any]:
        mean, variance = super()._moments(inputs, mask)
        pooled: tuple[Any, Any] = pooled_moments(mean, variance, inputs, self._reduction_axes, mask)
        return pooled


keras.saving.register_keras_serializable(package="Horovod")(SyncBatchNormalization)
