# find_package(irjit) gives irjit::irjit, irjit::static, irjit::irc, irjit_add_model and
# irjit_add_fortran_module. The libraries are for Linux, so a build for another system gets only
# the command.
include(${CMAKE_CURRENT_LIST_DIR}/irc-targets.cmake)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    include(${CMAKE_CURRENT_LIST_DIR}/irjit-targets.cmake)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/IrjitAddModel.cmake)
