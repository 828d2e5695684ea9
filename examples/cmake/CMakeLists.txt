# cmake -B build -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_PREFIX_PATH=PREFIX
# cmake --build build && build/scores 4
cmake_minimum_required(VERSION 3.18)
project(Scores LANGUAGES C CXX)

set(CORETRACE_GIT_URL "" CACHE STRING "Build CoreTrace from this repository instead of finding it")
set(CORETRACE_GIT_TAG main CACHE STRING "The commit to build")
if(CORETRACE_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(CoreTrace GIT_REPOSITORY "${CORETRACE_GIT_URL}" GIT_TAG "${CORETRACE_GIT_TAG}")
  FetchContent_MakeAvailable(CoreTrace)
else()
  find_package(CoreTrace 0.1 REQUIRED)
endif()

add_library(total STATIC total.c)
coretrace_instrument(total MODULES alloc bounds)

add_executable(scores scores.cpp)
target_link_libraries(scores PRIVATE total)
coretrace_instrument(scores MODULES alloc bounds OPTIONS --ct-leaks=lost)

add_executable(show-ir show_ir.cpp)
target_link_libraries(show-ir PRIVATE CoreTrace::compilerlib_static)
