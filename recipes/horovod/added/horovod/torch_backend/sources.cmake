# Adds the back end of torch.distributed to PYTORCH_SOURCES and PYTORCH_GROUPS.

set(BACKEND_ENGINE algorithms collective_lane host_wires lane message_lane mpi_wires reduction socket_wires)
set(BACKEND_INTERFACE backend bindings)
list(TRANSFORM BACKEND_ENGINE REPLACE "^(.+)$" "${CMAKE_CURRENT_LIST_DIR}/\\1.cc")
list(TRANSFORM BACKEND_INTERFACE REPLACE "^(.+)$" "${CMAKE_CURRENT_LIST_DIR}/\\1.cc")
group_sources(PYTORCH_GROUPS backend_engine 3 ${BACKEND_ENGINE})
list(PREPEND PYTORCH_SOURCES ${BACKEND_INTERFACE}) # which have already paid for most of PyTorch's headers
add_compile_definitions(HAVE_TORCH_BACKEND=1 ${Pytorch_PYBIND_ABI})
