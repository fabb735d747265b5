# cmake -S . -B build --toolchain toolchain.cmake && cmake --build build
# python3 -m http.server --directory build
cmake_minimum_required(VERSION 3.25)
project(browser C)
find_package(irjit REQUIRED)

add_executable(edges page.c)
set_target_properties(edges PROPERTIES SUFFIX .wasm)
target_link_options(edges PRIVATE -nostartfiles -Wl,--no-entry,--strip-all)
irjit_add_model(edges edges.py SHAPES picture=u8[height,width,4])
configure_file(index.html index.html COPYONLY)
