# find_package(CoreTrace) gives coretrace_instrument() and the library targets. The components are
# "instrument" and "compilerlib"; an installation may have only the second.

if(CMAKE_VERSION VERSION_LESS 3.18)
  set(CoreTrace_FOUND FALSE)
  set(CoreTrace_NOT_FOUND_MESSAGE "CoreTrace needs CMake 3.18 or later; this is ${CMAKE_VERSION}.")
  return()
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.18...3.25)

# The real path, since this file may have been found through a link such as /lib.
get_filename_component(CoreTrace_PREFIX "${CMAKE_CURRENT_LIST_FILE}" REALPATH)
get_filename_component(CoreTrace_PREFIX "${CoreTrace_PREFIX}/../../../.." ABSOLUTE)

include("${CMAKE_CURRENT_LIST_DIR}/CoreTraceInstrument.cmake")

# Targets are global, like the function, so that any folder of the project can use them.
function(_coretrace_import_compilerlib kind file)
  string(TOLOWER "compilerlib_${kind}" name)
  if(TARGET CoreTrace::${name})
    return()
  endif()
  add_library(CoreTrace::${name} ${kind} IMPORTED GLOBAL)
  set_target_properties(CoreTrace::${name} PROPERTIES
    IMPORTED_LOCATION "${CoreTrace_PREFIX}/lib/${file}"
    INTERFACE_INCLUDE_DIRECTORIES "${CoreTrace_PREFIX}/include"
    ${ARGN})
  if(NOT TARGET cc::${name})
    add_library(cc::${name} ALIAS CoreTrace::${name})
  endif()
endfunction()

set(CoreTrace_compilerlib_FOUND FALSE)
if(EXISTS "${CoreTrace_PREFIX}/lib/libcoretrace_compiler.so")
  set(CoreTrace_compilerlib_FOUND TRUE)
  _coretrace_import_compilerlib(STATIC libcoretrace_compiler.a INTERFACE_LINK_LIBRARIES "pthread\;dl")
  _coretrace_import_compilerlib(SHARED libcoretrace_compiler.so IMPORTED_SONAME libcoretrace_compiler.so)
endif()

set(CoreTrace_instrument_FOUND FALSE)
if(EXISTS "${CoreTrace_PREFIX}/bin/coretrace")
  set(CoreTrace_instrument_FOUND TRUE)
  _coretrace_import_runtime("${CoreTrace_PREFIX}/bin/coretrace")
endif()

foreach(_coretrace_component IN LISTS CoreTrace_FIND_COMPONENTS)
  if(CoreTrace_FIND_REQUIRED_${_coretrace_component} AND NOT CoreTrace_${_coretrace_component}_FOUND)
    set(CoreTrace_FOUND FALSE)
    set(CoreTrace_NOT_FOUND_MESSAGE "The CoreTrace in ${CoreTrace_PREFIX} has no component \
'${_coretrace_component}'. A full installation has 'instrument' and 'compilerlib'.")
  endif()
endforeach()
unset(_coretrace_component)
cmake_policy(POP)
