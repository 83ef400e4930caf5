"""bfloat16 in every collective, and float16's range, on two ranks. The cases are in programs/bfloat16/."""

import json
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.build

PROGRAM = Path(__file__).parent / "programs" / "bfloat16"
CASES = re.findall(r"(?m)^def case_(\w+)", (PROGRAM / "cases.py").read_text())


# Both frameworks share the code behind a back end, so CI leaves one of the four pairs out.
@pytest.fixture(
    scope="module",
    params=["torch MPI", "torch GLOO", "tensorflow MPI", pytest.param("tensorflow GLOO", marks=pytest.mark.matrix)],
)
def outcomes(horovod, tmp_path_factory, request):
    framework, backend = request.param.split()
    folder = tmp_path_factory.mktemp("bfloat16")
    env = {"HOROVOD_CPU_OPERATIONS": backend, "OMPI_MCA_mpi_yield_when_idle": 1}
    horovod.ranks(2, "python", PROGRAM, framework, env=env, cwd=folder)
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


@pytest.mark.parametrize("case", CASES)
def test_bfloat16(outcomes, case):
    for of_rank in outcomes:
        assert of_rank[case] == "passed", of_rank[case]


def test_the_frameworks_own_cases(outcomes):
    for of_rank in outcomes:
        assert {of_rank[case] for case in of_rank.keys() - CASES} == {"passed"}
