import os
from pathlib import Path

import horovod
from cases import case
from horovod.ship import ship
from shipping import Report, summary, work

if __name__ == "__main__":
    import horovod.torch  # as a real driver has; horovod.run must not then load TensorFlow

    options = {"num_proc": 2, "use_gloo": True, "executable": os.environ["BLIND_PYTHON"], "start_timeout": 300}

    @case
    def plain():
        try:
            horovod.run(work, (Report("asked"),), output_filename="plain", **options)
        except RuntimeError:
            return "".join(path.read_text() for path in Path("plain").glob("*/stderr"))

    @case
    def shipped():
        return summary(horovod.run(ship(work), (Report("asked"),), **options))
