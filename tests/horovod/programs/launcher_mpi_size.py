"""Usage: launcher_mpi_size.py LIBMPI FILE. Write the size of MPI_COMM_WORLD, once all ranks have met, to FILE."""

import ctypes
import sys
from pathlib import Path

MPICH_COMM_WORLD = 0x44000000

mpi = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
is_open_mpi = hasattr(mpi, "ompi_mpi_comm_world")
world = ctypes.byref(ctypes.c_char.in_dll(mpi, "ompi_mpi_comm_world")) if is_open_mpi else MPICH_COMM_WORLD
size = ctypes.c_int()
mpi.MPI_Init(None, None)
mpi.MPI_Comm_size(world, ctypes.byref(size))
mpi.MPI_Barrier(world)
mpi.MPI_Finalize()
Path(sys.argv[2]).write_text(str(size.value))
