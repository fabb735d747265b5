# find_package(irjit) gives irjit::irjit, irjit::static, irjit::irc, irjit_add_model and
# irjit_add_fortran_module.
include(${CMAKE_CURRENT_LIST_DIR}/irjit-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/IrjitAddModel.cmake)
