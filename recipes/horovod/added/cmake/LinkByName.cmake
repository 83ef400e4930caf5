# Link TARGET with the remaining flags and libraries, but don't let the linker read those that match PATTERN.
#
# All that an extension needs from the linker is a DT_NEEDED entry with the library's name, and an empty library of
# that name gives the same entry. The loader binds the symbols to the real one, which the framework has already
# loaded, and refuses the extension if one is missing (-z now).
function(link_by_name TARGET PATTERN)
    # The empty libraries are no CMake targets, whose folder would end up in the run path.
    set(FOLDER "${CMAKE_CURRENT_BINARY_DIR}/names")
    file(GENERATE OUTPUT "${FOLDER}/empty.cc" CONTENT "")
    foreach(LIBRARY IN LISTS ARGN)
        string(REGEX MATCH "${PATTERN}" NAME "${LIBRARY}")
        if(NOT NAME)
            list(APPEND REST "${LIBRARY}")
            continue()
        endif()
        add_custom_target(name_${NAME}
            COMMAND "${CMAKE_CXX_COMPILER}" -shared -Wl,-soname,${NAME} -o ${NAME} empty.cc
            WORKING_DIRECTORY "${FOLDER}" VERBATIM)
        add_dependencies(${TARGET} name_${NAME})
        target_link_options(${TARGET} PRIVATE "SHELL:-Wl,--push-state,--no-as-needed '${FOLDER}/${NAME}' -Wl,--pop-state")
    endforeach()
    # One string of flags, which CMake passes on as it is.
    list(JOIN REST " " REST)
    target_link_libraries(${TARGET} "${REST}")
endfunction()
