import pytest
from rattler import MatchSpec

from hvdkit.spec.packages import spelt_for_rattler


@pytest.mark.parametrize(
    ("spec", "version", "build"),
    [
        ("_openmp_mutex=4.5=20_gnu", "==4.5", "20_gnu"),
        ("conda-forge::tzdata==2025b=h78e105d_0", "==2025b", "h78e105d_0"),
        ("python=3.11.*=*_cpython", "3.11.*", "*_cpython"),
        ("python=3.11", "3.11.*", None),
    ],
)
def test_exported_pins_are_read_as_conda_reads_them(spec, version, build):
    read = MatchSpec(spelt_for_rattler(spec), strict=True)
    assert (read.version, read.build) == (version, build)
