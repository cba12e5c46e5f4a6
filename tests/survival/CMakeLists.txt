# What an ordinary program lives through, on the drivers of ../drivers and on real broken ones.
add_executable(ordinary ordinary.c lives.c)
target_compile_definitions(ordinary PRIVATE _GNU_SOURCE)
target_link_libraries(ordinary PRIVATE portkern portkern_xxhash m Threads::Threads ${CMAKE_DL_LIBS})
add_executable(launcher launcher.c)
target_link_libraries(launcher PRIVATE portkern)
add_executable(reloader reloader.c)
target_include_directories(reloader PRIVATE ${PROJECT_SOURCE_DIR}/src/include)
target_link_libraries(reloader PRIVATE ${CMAKE_DL_LIBS})

add_executable(test_threads test_threads.c)
add_executable(fuzz fuzz.c mutate.c)
add_executable(fuzz_npy fuzz_npy.c mutate.c)
target_link_libraries(fuzz_npy PRIVATE portkern_npy)
foreach(program test_threads fuzz fuzz_npy)
  target_link_libraries(${program} PRIVATE test_support)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ..)
endforeach()
add_dependencies(test_threads fake_opencl)

set(parts faults record blame cache calls helper tuning tensors replay isolation learning sizes campaign)
if(PORTKERN_SANITIZE)
  foreach(program ordinary test_threads)
    target_sources(${program} PRIVATE $<TARGET_OBJECTS:keep_loaded>)
  endforeach()
else()
  # Sanitizers must come first among preloaded libraries.
  add_library(disk_watch MODULE disk_watch.c)
  target_compile_definitions(disk_watch PRIVATE _GNU_SOURCE)
  target_link_libraries(disk_watch PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(disk_watch PROPERTIES C_VISIBILITY_PRESET default)
  list(APPEND parts power_cuts real_drivers calibration guests)
endif()

foreach(part IN LISTS parts)
  add_test(NAME survival.${part} COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_${part}.py)
  set_tests_properties(survival.${part} PROPERTIES TIMEOUT 900
                       ENVIRONMENT "${rig};${program};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli;NEW_LAVAPIPE=${PORTKERN_NEW_LAVAPIPE}")
endforeach()

# This one mostly waits, so it starts first and the others run beside it.
set_tests_properties(survival.faults PROPERTIES COST 1000)
# The two builds share the cases of some. The plain one takes CUDA's, which the other lacks, and those whose
# time goes into lavapipe.
set(share "cuda or vulkan")
if(PORTKERN_SANITIZE)
  set(share "not (${share})")
  thorough(survival.calls survival.record survival.cache survival.tuning survival.blame
           survival.replay survival.learning survival.campaign survival.helper survival.tensors
           survival.faults)
endif()
set_property(TEST survival.isolation survival.sizes APPEND PROPERTY ENVIRONMENT
             "PYTEST_ADDOPTS=-k '${share}'")

if(NOT PORTKERN_SANITIZE)
  # At this level of the log, the helper passes on what the validation layer says.
  rig_test(survival.shared_pages COMMAND ordinary gemm shuffle
           ENVIRONMENT ${new_lavapipe} PORTKERN_ISOLATE=on PORTKERN_LOG=debug PORTKERN_BACKEND=vulkan)
  set_tests_properties(survival.shared_pages PROPERTIES
                       PASS_REGULAR_EXPRESSION "runs in process.*shuffle.ok.vulkan")
endif()

add_test(NAME survival.threads COMMAND test_threads)
set_tests_properties(survival.threads PROPERTIES TIMEOUT 900 ENVIRONMENT
    "${rig};OCL_ICD_VENDORS=${PROJECT_BINARY_DIR}/tests/drivers/opencl;PORTKERN_BACKEND=opencl,cpu")
# ThreadSanitizer and ASan each run it.
sanitizers_suffice(survival.threads)
add_test(NAME survival.fuzz COMMAND fuzz 1 600)
add_test(NAME survival.fuzz_npy COMMAND fuzz_npy 1 200000)
sanitizers_suffice(survival.fuzz survival.fuzz_npy)
# These would otherwise run alone at the end.
set_tests_properties(survival.fuzz survival.record survival.tuning survival.campaign
                     PROPERTIES COST 100)
