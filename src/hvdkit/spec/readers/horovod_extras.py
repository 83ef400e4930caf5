"""What `horovod[EXTRA]` adds to a stack.

Horovod's own lists hold versions from 2023, such as pyarrow<11. These are what the patched Horovod needs.
"""

import re
from dataclasses import dataclass, field

_TENSORFLOW, _PYTORCH = r"tensorflow(-cpu|-gpu|-rocm)?|tf-nightly", r"torch|pytorch(-cpu|-gpu)?"

# Each requirement that an extra may add, with the names by which the stack may list it already.
_LISTED_AS = {
    "tensorflow": _TENSORFLOW,
    "tensorflow-cpu": _TENSORFLOW,
    "tensorflow[and-cuda]": _TENSORFLOW,
    "torch": _PYTORCH,
    "pyspark": "pyspark",
    "pyarrow": "pyarrow",
    "pandas": "pandas",
    "fsspec": "fsspec",
    "tensorboard": "tensorboard",
    "ray": r"ray(-core|-default|-train|-tune|-data|-all)?",
}
_SPARK = ["pyspark", "pyarrow", "pandas", "fsspec", "tensorboard"]
# Where two extras bring the same framework, the first in this order wins.
_EXTRAS = {
    "tensorflow-gpu": ["tensorflow[and-cuda]"],
    "tensorflow-cpu": ["tensorflow-cpu"],
    "tensorflow": ["tensorflow"],
    "keras": ["tensorflow"],
    "pytorch": ["torch"],
    "spark": _SPARK,
    "pytorch-spark": ["torch", *_SPARK],
    "all-frameworks": ["tensorflow", "torch", *_SPARK],
    "ray": ["ray"],
}


@dataclass
class ExtraPackages:
    conda: list[str] = field(default_factory=list)
    pip: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def packages_for_extras(extras: set[str], listed: set[str]) -> ExtraPackages:
    """`listed` are the names in the stack, whose choice of a package stands."""
    wanted = [requirement for extra in _EXTRAS if extra in extras for requirement in _EXTRAS[extra]]
    found, names = ExtraPackages(), set(listed)
    for requirement in wanted:
        if not any(re.fullmatch(_LISTED_AS[requirement], name) for name in names):
            found.pip.append(requirement)
            names.add(requirement.partition("[")[0])
    if "pyspark" in found.pip:
        found.conda += [] if "openjdk" in listed else ["openjdk=21"]
        found.warnings.append("Horovod's extra for Spark adds the newest PySpark. List your cluster's release instead.")
    found.warnings += [
        f"horovod[{extra}] is left out: hvdkit has nothing for that extra." for extra in sorted(extras - _EXTRAS.keys())
    ]
    return found
