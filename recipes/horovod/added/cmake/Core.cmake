# Horovod's framework-independent code and Gloo, as libraries that the extensions share.
#
# Each exists for both of libstdc++'s ABIs ("compatible_" is the old one, as for the CUDA kernels) and is compiled
# only if an extension links it. Parsing headers costs more than most of the files, so they are compiled in groups.

# Nobody who installs a release acts on -Wall, whose analyses take time and print hundreds of lines about Gloo.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-all>)
# Most of GCC's heap is parsed headers, which its garbage collector can't free. Let it reach 1.3 GB before trying.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=655360>)

# A Debug build stays unoptimised.
function(optimisation_flag OUTPUT LEVEL)
    set(${OUTPUT} "$<$<NOT:$<CONFIG:Debug>>:-O${LEVEL}>" PARENT_SCOPE)
endfunction()

# Append to the list OUTPUT one source file that includes all the remaining arguments and is compiled with -O<LEVEL>.
function(group_sources OUTPUT NAME LEVEL)
    set(GROUP "${CMAKE_CURRENT_BINARY_DIR}/${NAME}.cc")
    list(TRANSFORM ARGN REPLACE "^(.+)$" "#include \"\\1\"\n" OUTPUT_VARIABLE LINES)
    list(JOIN LINES "" TEXT)
    file(GENERATE OUTPUT "${GROUP}" CONTENT "${TEXT}")
    optimisation_flag(FLAG ${LEVEL})
    set_source_files_properties("${GROUP}" PROPERTIES COMPILE_OPTIONS "${FLAG}")
    set(${OUTPUT} ${${OUTPUT}} "${GROUP}" PARENT_SCOPE)
endfunction()

# Move the entries of the list FROM that match PATTERN to the list TO.
function(take_sources FROM TO PATTERN)
    set(TAKEN ${${FROM}})
    list(FILTER TAKEN INCLUDE REGEX "${PATTERN}")
    list(FILTER ${FROM} EXCLUDE REGEX "${PATTERN}")
    set(${TO} ${TAKEN} PARENT_SCOPE)
    set(${FROM} ${${FROM}} PARENT_SCOPE)
endfunction()

function(add_library_for_both_abis NAME TYPE)
    add_library(${NAME} ${TYPE} EXCLUDE_FROM_ALL ${ARGN})
    target_compile_definitions(${NAME} PRIVATE _GLIBCXX_USE_CXX11_ABI=1)
    add_library(compatible_${NAME} ${TYPE} EXCLUDE_FROM_ALL ${ARGN})
    target_compile_definitions(compatible_${NAME} PRIVATE _GLIBCXX_USE_CXX11_ABI=0)
endfunction()

# Only the parts of Gloo that Horovod calls.
function(add_gloo)
    set(FILES
        algorithm allgather allgatherv allreduce alltoall alltoallv barrier broadcast context gather gatherv types
        common/linux common/logging
        rendezvous/context rendezvous/prefix_store rendezvous/store
        transport/address transport/buffer transport/context transport/device transport/pair transport/unbound_buffer
        transport/tcp/address transport/tcp/buffer transport/tcp/context transport/tcp/device transport/tcp/error
        transport/tcp/loop transport/tcp/pair transport/tcp/socket transport/tcp/unbound_buffer)
    if(HAVE_MPI)
        list(APPEND FILES mpi/context)
    endif()
    list(TRANSFORM FILES REPLACE "^(.+)$" "${PROJECT_SOURCE_DIR}/third_party/gloo/gloo/\\1.cc")
    group_sources(GROUPS gloo 2 ${FILES})
    add_library_for_both_abis(gloo STATIC ${GROUPS})
endfunction()

function(add_core)
    set(REST ${ARGN})
    # The loops over tensors and the autotuner's numerics.
    take_sources(REST ARITHMETIC "/horovod/common/(half|mpi/mpi_bfloat16|ops/(collective|mpi|gloo|shared_memory)_operations|(ops/adasum|optim)[a-z_/]*)\\.cc$")
    group_sources(GROUPS arithmetic 3 ${ARITHMETIC})
    group_sources(GROUPS coordination 1 ${REST})
    add_library_for_both_abis(horovod_core OBJECT ${GROUPS})
    foreach(CORE horovod_core compatible_horovod_core)
        target_include_directories(${CORE} SYSTEM PRIVATE "${EIGEN_INCLUDE_PATH}" "${FLATBUFFERS_INCLUDE_PATH}")
        # TensorFlow's headers bring another version of Eigen, whose inline functions the linker would merge with ours.
        target_compile_definitions(${CORE} PRIVATE Eigen=hvd_eigen)
        # Only the autotuner uses it, for matrices too small to gain from its SIMD kernels.
        target_compile_definitions(${CORE} PRIVATE EIGEN_DONT_VECTORIZE)
        if("$ENV{HOROVOD_WITHOUT_TENSORFLOW}" STREQUAL "1" AND "$ENV{HOROVOD_WITHOUT_MXNET}" STREQUAL "1")
            target_compile_definitions(${CORE} PRIVATE HOROVOD_ONLY_PYTORCH=1)
        endif()
        target_link_libraries(${CORE} PRIVATE ${LINKER_LIBS})
    endforeach()
endfunction()

# A framework's extension: its own sources, which only hand tensors to the core, and the core for its ABI.
function(add_extension NAME CXX11_ABI)
    add_library(${NAME} SHARED ${ARGN})
    optimisation_flag(FLAG 1)
    target_compile_options(${NAME} PRIVATE "${FLAG}" -Wno-deprecated-declarations)
    if(CXX11_ABI)
        target_link_libraries(${NAME} horovod_core)
    else()
        target_link_libraries(${NAME} compatible_horovod_core)
    endif()
endfunction()
