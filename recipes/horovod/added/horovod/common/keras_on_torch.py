"""horovod.keras is for Keras on TensorFlow. This tells those whose Keras runs on PyTorch what to use."""

import os
from importlib.util import find_spec

_ADVICE = """\
horovod.keras needs Keras on TensorFlow. On PyTorch, Keras's fit() uses DistributedDataParallel after:
    torch.distributed.init_process_group("horovod")
Give each rank its share of the data, as with a DistributedSampler."""


def refuse_keras_on_torch() -> None:
    if find_spec("torch") is None:
        return
    if find_spec("tensorflow") is None:
        raise ModuleNotFoundError(f"{_ADVICE}\nThis environment has PyTorch, and no TensorFlow.", name="tensorflow")
    if os.environ.get("TF_USE_LEGACY_KERAS", "").lower() not in ("1", "true") and find_spec("keras"):
        import keras

        if keras.backend.backend() == "torch":
            raise ImportError(_ADVICE)
