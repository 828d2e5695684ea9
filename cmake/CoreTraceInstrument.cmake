# coretrace_instrument([TARGET] <target> [MODULES <module>...] [OPTIONS <--ct-flag>...])
#
# No flag is spelt out here: `coretrace flags` gives them all, and judges modules and options.
#
# CORETRACE_SANITIZE, set to "address" or "leak" before find_package, stands in for that sanitizer.
# It holds for the whole project, since a process has one runtime.

function(coretrace_instrument)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "TARGET" "MODULES;OPTIONS")
  # A --ct-* flag is unmistakable, so it needs no keyword.
  set(options ${arg_UNPARSED_ARGUMENTS} ${arg_MODULES})
  list(FILTER options INCLUDE REGEX "^-")
  list(APPEND options ${arg_OPTIONS})
  set(target ${arg_TARGET} ${arg_UNPARSED_ARGUMENTS})
  list(FILTER target EXCLUDE REGEX "^-")
  list(FILTER arg_MODULES EXCLUDE REGEX "^-")

  list(LENGTH target count)
  if(NOT count EQUAL 1 OR "MODULES" IN_LIST arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "Usage: coretrace_instrument([TARGET] <target> [MODULES <module>...] "
      "[OPTIONS <--ct-flag>...])")
  endif()
  foreach(option IN LISTS options)
    if(NOT option MATCHES "^--ct-")
      message(FATAL_ERROR "coretrace_instrument: '${option}' is not a --ct-* flag. "
        "Give clang's own flags to target_compile_options.")
    endif()
  endforeach()
  if(NOT "${arg_MODULES}" STREQUAL "")
    list(JOIN arg_MODULES "," modules)
    list(PREPEND options "--ct-modules=${modules}")
  endif()
  if(NOT TARGET CoreTrace::runtime)
    message(FATAL_ERROR "coretrace_instrument: this CoreTrace has only the compile library. "
      "Use a full installation, or set CORETRACE_BUILD_RUNTIME to ON.")
  endif()
  _coretrace_claim(target)

  get_property(link_options TARGET ${target} PROPERTY LINK_OPTIONS)
  if("-static-pie" IN_LIST link_options AND NOT CMAKE_EXE_LINKER_FLAGS MATCHES "-static")
    message(FATAL_ERROR "coretrace_instrument: '${target}' has -static-pie, which would crash on the "
      "runtime's run path. Put it in CMAKE_EXE_LINKER_FLAGS, before find_package(CoreTrace).")
  endif()

  # A target of its own holds the flags, since a project may later overwrite COMPILE_OPTIONS.
  set(checks CoreTrace::checks_for_${target})
  add_library(${checks} INTERFACE IMPORTED GLOBAL)
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${checks})
  foreach(language C CXX)
    _coretrace_clang(clang ${language})
    _coretrace_known_flags(known ${target} ${language})
    _coretrace_flags(flags --cflags --clang "${clang}" ${options} -- ${known})
    string(REPLACE ">" "$<ANGLE-R>" flags "${flags}")
    # Without SHELL:, CMake would drop each -Xclang after the first.
    target_compile_options(${checks} INTERFACE "$<$<COMPILE_LANGUAGE:${language}>:SHELL:${flags}>")
  endforeach()
  # Nothing else in the commands changes with a new CoreTrace, and so nothing would be compiled again.
  get_property(identity GLOBAL PROPERTY _CORETRACE_PLUGINS_HASH)
  target_compile_definitions(${checks} INTERFACE __CORETRACE_PLUGINS__=0x${identity})

  # Not target_link_libraries, whose two signatures cannot be mixed on one target. Users of a shared
  # library link the runtime too, as only then does it come before the C library.
  foreach(property LINK_LIBRARIES INTERFACE_LINK_LIBRARIES)
    get_property(libraries TARGET ${target} PROPERTY ${property})
    # After the program's own libraries, but before those whose malloc or new would hide ours.
    set(standard ${libraries})
    set(pattern "^(-l)?(c|stdc\\+\\+|c\\+\\+)$")
    list(FILTER standard INCLUDE REGEX "${pattern}")
    list(FILTER libraries EXCLUDE REGEX "${pattern}")
    if(standard)
      # CMake would put what a dependency holds after every library that is named directly.
      get_property(flags TARGET CoreTrace::runtime PROPERTY INTERFACE_LINK_LIBRARIES)
      list(APPEND libraries ${flags} ${standard})
    endif()
    set_property(TARGET ${target} PROPERTY ${property} ${libraries} CoreTrace::runtime)
  endforeach()
endfunction()

# Replaces an alias in <variable> by its target, which must have sources and not yet be instrumented.
function(_coretrace_claim variable)
  set(name "${${variable}}")
  if(NOT TARGET "${name}")
    message(FATAL_ERROR "coretrace_instrument: there is no target '${name}'. "
      "Call it after add_executable or add_library.")
  endif()
  get_target_property(aliased ${name} ALIASED_TARGET)
  if(aliased)
    set(name ${aliased})
  endif()
  get_target_property(type ${name} TYPE)
  get_target_property(is_imported ${name} IMPORTED)
  if(is_imported OR NOT type MATCHES "^(EXECUTABLE|(STATIC|SHARED|MODULE|OBJECT)_LIBRARY)$")
    message(FATAL_ERROR "coretrace_instrument: this project compiles nothing for '${name}'. "
      "Instrument the targets that use it.")
  endif()
  get_target_property(is_instrumented ${name} CORETRACE_INSTRUMENTED)
  if(is_instrumented)
    message(FATAL_ERROR "coretrace_instrument: '${name}' is already instrumented. "
      "Give all modules and options in one call.")
  endif()
  set_property(TARGET ${name} PROPERTY CORETRACE_INSTRUMENTED TRUE)
  set(${variable} ${name} PARENT_SCOPE)
endfunction()

# The clang for <language>. One that is not enabled yet gets the other's, so that enabling it later
# cannot leave its sources unchecked.
function(_coretrace_clang result language)
  foreach(candidate ${language} C CXX)
    if(NOT CMAKE_${candidate}_COMPILER_LOADED)
      continue()
    endif()
    if(NOT CMAKE_${candidate}_COMPILER_ID STREQUAL "Clang")
      message(FATAL_ERROR "coretrace_instrument needs clang, but the ${candidate} compiler is "
        "${CMAKE_${candidate}_COMPILER} (${CMAKE_${candidate}_COMPILER_ID}). Configure a new build "
        "folder with -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++.")
    endif()
    # With CC="ccache clang", CMake takes the launcher for the compiler.
    string(STRIP "${CMAKE_${candidate}_COMPILER_ARG1}" launched)
    set(compiler "${CMAKE_${candidate}_COMPILER}")
    if(launched MATCHES "^[^- ][^ ]*")
      set(compiler "${CMAKE_MATCH_0}")
    endif()
    if(compiler MATCHES "coretrace-(cc|cxx)$")
      execute_process(COMMAND "${compiler}" -print-prog-name=clang
        OUTPUT_VARIABLE compiler OUTPUT_STRIP_TRAILING_WHITESPACE)
    endif()
    set(${result} "${compiler}" PARENT_SCOPE)
    return()
  endforeach()
  message(FATAL_ERROR "coretrace_instrument needs C or CXX among the languages of project().")
endfunction()

# The project's own flags, as far as they are settled by now. Some, like -pg, change what is added.
function(_coretrace_known_flags result target language)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  separate_arguments(known UNIX_COMMAND "${CMAKE_${language}_FLAGS} ${CMAKE_${language}_FLAGS_${type}}")
  get_property(own TARGET ${target} PROPERTY COMPILE_OPTIONS)
  string(GENEX_STRIP "${own}" own)
  set(${result} ${known} ${own} PARENT_SCOPE)
endfunction()

# What `coretrace flags` prints for the remaining arguments, quoted as for a shell.
function(_coretrace_flags result)
  get_property(command GLOBAL PROPERTY _CORETRACE_COMMAND)
  get_property(mode GLOBAL PROPERTY _CORETRACE_MODE)
  execute_process(COMMAND "${command}" flags --quoted ${mode} ${ARGN}
    RESULT_VARIABLE status OUTPUT_VARIABLE flags ERROR_VARIABLE complaint
    OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT status EQUAL 0)
    list(JOIN ARGN " " arguments)
    message(FATAL_ERROR "'${command} flags ${arguments}' failed (${status}):\n${complaint}")
  endif()
  set(${result} "${flags}" PARENT_SCOPE)
endfunction()

# Defines CoreTrace::runtime. As a target's dependency, its flags follow the program's own
# libraries, so that a malloc in one of those wins.
function(_coretrace_import_runtime command)
  if(TARGET CoreTrace::runtime)
    return()
  endif()
  set_property(GLOBAL PROPERTY _CORETRACE_COMMAND "${command}")
  if(CORETRACE_SANITIZE)
    set_property(GLOBAL PROPERTY _CORETRACE_MODE "--sanitize=${CORETRACE_SANITIZE}")
  endif()
  file(GLOB plugins "${CoreTrace_PREFIX}/lib/coretrace/llvm-*/libcoretrace.so")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${command}" ${plugins})
  set(identity "")
  foreach(plugin IN LISTS plugins)
    file(MD5 "${plugin}" hash)
    string(MD5 identity "${identity}${hash}")
  endforeach()
  set_property(GLOBAL PROPERTY _CORETRACE_PLUGINS_HASH "${identity}")
  separate_arguments(known UNIX_COMMAND "${CMAKE_EXE_LINKER_FLAGS}")
  list(FILTER known INCLUDE REGEX "^-static(-pie)?$")
  _coretrace_flags(flags --ldflags -- ${known})
  add_library(CoreTrace::runtime INTERFACE IMPORTED GLOBAL)
  # CMake copies an item to the link command as it is if it starts with a dash, not with a quote.
  set_property(TARGET CoreTrace::runtime PROPERTY INTERFACE_LINK_LIBRARIES "-pthread ${flags}")
endfunction()
