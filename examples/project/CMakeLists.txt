# A library with tests that pass, and three bugs that they do not notice. docs/guide/ci.md finds them.
cmake_minimum_required(VERSION 3.20)
project(Inventory LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_library(inventory src/label.c src/shelf.cpp)
target_include_directories(inventory PUBLIC src)

enable_testing()
foreach(source label_test.c shelf_test.cpp)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} tests/${source})
  target_link_libraries(${name} PRIVATE inventory)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
