"""Prints what an MPI library says it is. The standard allows this call before MPI_Init."""

import ctypes
import json
import sys

if __name__ == "__main__":
    text = ctypes.create_string_buffer(1 << 16)
    ctypes.CDLL(sys.argv[1]).MPI_Get_library_version(text, ctypes.byref(ctypes.c_int()))
    print("<hvdkit>" + json.dumps({"text": text.value.decode(errors="replace")}) + "</hvdkit>")
