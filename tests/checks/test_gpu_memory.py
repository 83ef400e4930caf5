"""On a stand-in for TensorFlow, since without a GPU the real one has nothing to configure."""

import runpy
import sys
from unittest import mock

from support.commands import ROOT


def test_tensorflow_leaves_gpu_memory_for_nccl(monkeypatch):
    tf = mock.Mock(__version__="2.22")
    tf.config.list_physical_devices.return_value = ["gpu0", "gpu1"]
    for name in ("tensorflow", "horovod", "horovod.tensorflow", "horovod.tensorflow.keras"):
        monkeypatch.setitem(sys.modules, name, tf)
    runpy.run_path(str(ROOT / "checks/programs/with_tensorflow.py"))["Framework"]().use_gpu(1)
    assert mock.call("gpu1", True) in tf.config.experimental.set_memory_growth.call_args_list
