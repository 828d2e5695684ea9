# One program for each kind of target. Each has the bug of main.c, in the target under test.
cmake_minimum_required(VERSION 3.18)
project(Kinds LANGUAGES C CXX)
add_compile_options(-Werror)
find_package(CoreTrace 0.1 REQUIRED COMPONENTS instrument compilerlib)
find_package(CoreTrace REQUIRED)

add_executable(executable main.c)
target_link_libraries(executable m c)
coretrace_instrument(executable MODULES alloc bounds)
set_target_properties(executable PROPERTIES COMPILE_OPTIONS -Wall)

foreach(kind STATIC OBJECT SHARED)
  add_library(${kind}_library ${kind} main.c)
  add_library(alias::${kind} ALIAS ${kind}_library)
  target_compile_definitions(${kind}_library PRIVATE main=checked_main)
  coretrace_instrument(TARGET alias::${kind} MODULES all --ct-no-trace)
  add_executable(${kind} caller.c)
  target_link_libraries(${kind} PRIVATE alias::${kind})
endforeach()
target_link_options(SHARED_library PRIVATE LINKER:-z,defs)

add_executable(goes_on main.c)
coretrace_instrument(goes_on MODULES alloc,bounds --ct-bounds-no-abort)

add_executable(no_bounds main.c)
coretrace_instrument(no_bounds MODULES alloc OPTIONS --ct-leaks=off)

add_library(allocator STATIC allocator.c)
add_executable(own_malloc own_malloc.c)
coretrace_instrument(own_malloc)
target_link_libraries(own_malloc PRIVATE allocator)

foreach(kind static shared)
  add_executable(${kind}_host host.c)
  target_link_libraries(${kind}_host PRIVATE cc::compilerlib_${kind})
endforeach()
