# cmake -S . -B build --toolchain toolchain.cmake && cmake --build build
# qemu-system-arm -M mps2-an386 -nographic -semihosting -kernel build/cortex_m
cmake_minimum_required(VERSION 3.25)
project(cortex_m C)
find_package(irjit REQUIRED)

add_executable(cortex_m main.c startup.c)
target_link_options(cortex_m PRIVATE -T ${CMAKE_CURRENT_SOURCE_DIR}/board.ld -nostartfiles
    --specs=nano.specs --specs=rdimon.specs -Wl,--gc-sections,-z,noexecstack)
irjit_add_model(cortex_m network.py CPU cortex-m4 SHAPES picture=u8[32,32])
