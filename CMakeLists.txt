# For FetchContent and add_subdirectory: builds CoreTrace with cargo, then acts like find_package.
# That happens while CMake configures, because coretrace_instrument runs what was built.
cmake_minimum_required(VERSION 3.18...3.25)
project(CoreTrace LANGUAGES NONE)

option(CORETRACE_BUILD_RUNTIME "Build the plugin, runtime and commands, not only the compile library" ON)
set(CORETRACE_LLVM_CONFIG "" CACHE FILEPATH "The llvm-config to build the plugin with; by default, the compiler's")

find_program(CORETRACE_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
if(NOT CORETRACE_CARGO)
  message(FATAL_ERROR "Building CoreTrace needs cargo. Install Rust, or set CORETRACE_CARGO.")
endif()

# A plugin for the project's own clang is enough.
set(llvm_config "${CORETRACE_LLVM_CONFIG}")
foreach(language C CXX)
  if(NOT llvm_config AND CMAKE_${language}_COMPILER_ID STREQUAL "Clang")
    execute_process(COMMAND "${CMAKE_${language}_COMPILER}" -print-prog-name=llvm-config
      OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    if(IS_ABSOLUTE "${found}")
      set(llvm_config "${found}")
    endif()
  endif()
endforeach()
set(variables "CARGO_TARGET_DIR=${PROJECT_BINARY_DIR}/cargo")
if(llvm_config)
  list(APPEND variables "LLVM_CONFIG=${llvm_config}")
endif()

set(prefix "${PROJECT_BINARY_DIR}/prefix")
set(form "")
if(NOT CORETRACE_BUILD_RUNTIME)
  set(form --compilerlib)
endif()
message(STATUS "Building CoreTrace with cargo; the first time takes minutes")
execute_process(
  COMMAND "${CMAKE_COMMAND}" -E env ${variables}
    "${CORETRACE_CARGO}" run --locked --quiet -p coretrace-dist -- ${form} "${prefix}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "Building CoreTrace failed (${status}); the cause is above.")
endif()

include("${prefix}/lib/cmake/CoreTrace/CoreTraceConfig.cmake")
set(CoreTrace_PREFIX "${CoreTrace_PREFIX}" CACHE INTERNAL "Where CoreTrace was built")
