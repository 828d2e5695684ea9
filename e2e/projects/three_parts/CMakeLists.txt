cmake_minimum_required(VERSION 3.16)
project(three_parts C CXX)

add_library(static STATIC static.c)
add_library(shared SHARED shared.cpp)
target_link_options(shared PRIVATE LINKER:-z,defs)
target_precompile_headers(shared PRIVATE <stdexcept>)
add_executable(program program.c)
target_link_libraries(program static shared)

set_target_properties(program PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS program DESTINATION bin)
install(TARGETS shared DESTINATION lib)
