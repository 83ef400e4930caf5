"""The Open MPI that Horovod's extension links, called directly."""

import ctypes
import functools
import sys
from collections.abc import Callable

MPI_THREAD_MULTIPLE = 3
MPI_IN_PLACE = ctypes.c_void_p(1)


class RawMPI:
    def __init__(self, library: ctypes.CDLL) -> None:
        if not hasattr(library, "ompi_mpi_comm_world"):
            sys.exit("This benchmark needs a build with Open MPI.")
        self.library = library
        self.world, self.float, self.sum = (
            ctypes.byref(ctypes.c_char.in_dll(library, f"ompi_mpi_{name}"))
            for name in ("comm_world", "float", "op_sum")
        )
        # Horovod then leaves MPI running when it shuts down, and can start again.
        library.MPI_Init_thread(None, None, MPI_THREAD_MULTIPLE, ctypes.byref(ctypes.c_int()))
        rank, size = ctypes.c_int(), ctypes.c_int()
        library.MPI_Comm_rank(self.world, ctypes.byref(rank))
        library.MPI_Comm_size(self.world, ctypes.byref(size))
        self.rank, self.size = rank.value, size.value
        if self.size == 1:
            sys.exit("The ranks are not connected.")

    def barrier(self) -> None:
        self.library.MPI_Barrier(self.world)

    def mean(self, value: float) -> float:
        total = ctypes.c_float(value)
        self.library.MPI_Allreduce(MPI_IN_PLACE, ctypes.byref(total), 1, self.float, self.sum, self.world)
        return total.value / self.size

    def allreduce_of(self, length: int) -> Callable[[], object]:
        values = (ctypes.c_float * length)()
        arguments = (MPI_IN_PLACE, values, length, self.float, self.sum, self.world)
        return functools.partial(self.library.MPI_Allreduce, *arguments)

    def finalize(self) -> None:
        self.library.MPI_Finalize()
