# The tests of a cross build; see docs/install.md.
if(NOT WIN32)
  set(on_cpu ENVIRONMENT PORTKERN_BACKEND=cpu)
  set(prefix ${CMAKE_SYSTEM_PROCESSOR})
  # An emulated program cannot start another of its kind.
  rig_test(${prefix}.check.quick ${on_cpu} COMMAND portbench check --no-helper --quick)
  rig_test(${prefix}.check ${on_cpu} COMMAND portbench check --no-helper)
  foreach(name IN LISTS portable_programs)
    rig_test(${prefix}.${name} ${on_cpu} COMMAND test_${name})
  endforeach()
  # These take the emulator longest, and the quick suite has their operations.
  thorough(${prefix}.check ${prefix}.conv ${prefix}.ethash)
  return()
endif()

add_executable(test_win32 test_win32.c)
target_include_directories(test_win32 PRIVATE ..)
target_link_libraries(test_win32 PRIVATE test_support)

add_executable(survivor survivor.c)
target_link_libraries(survivor PRIVATE portkern)
set_target_properties(survivor PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

enable_language(RC)
add_library(bad_driver MODULE bad_driver.c bad_driver.rc)
set_target_properties(bad_driver PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# One test, since setting Wine up takes longer than most of its parts.
list(JOIN portable_programs " " names)
set(environment ${program} CC=${CMAKE_C_COMPILER} OBJDUMP=${CMAKE_OBJDUMP} NM=${CMAKE_NM}
    "OWN_COPIES=${own_copies}" "TEST_PROGRAMS=${names}" PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli)
set(slow "whole_suite or ethash")
set(command ${pytest} ${CMAKE_CURRENT_SOURCE_DIR})
rig_test(windows ENVIRONMENT ${environment} COMMAND ${command} -k "not (${slow})")
rig_test(windows.slow ENVIRONMENT ${environment} COMMAND ${command} -k ${slow})
thorough(windows.slow)
