# find_package(irjit) gives irjit::irjit, irjit::static, irjit::irc and irjit_add_model.
include(${CMAKE_CURRENT_LIST_DIR}/irjit-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/IrjitAddModel.cmake)
