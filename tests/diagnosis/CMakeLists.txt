# Facts from made-up sysfs trees and a stand-in for NVML, and the findings that reports give.
set(portbench_folder ${PROJECT_SOURCE_DIR}/tools/portbench)

add_library(fake_nvml SHARED fake_nvml.c)
add_library(fake_old_nvml SHARED fake_nvml.c)
target_compile_definitions(fake_old_nvml PRIVATE OLD_DRIVER)
foreach(kind nvml old_nvml)
  target_include_directories(fake_${kind} PRIVATE ${portbench_folder})
  target_compile_definitions(fake_${kind} PRIVATE _GNU_SOURCE)
  target_compile_options(fake_${kind} PRIVATE -Wno-missing-prototypes)
  set_target_properties(fake_${kind} PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${kind}
                        C_VISIBILITY_PRESET default)
endforeach()

file(GLOB facts_sources CONFIGURE_DEPENDS ${portbench_folder}/facts/*.c)
add_library(facts_alone OBJECT ${facts_sources})
target_include_directories(facts_alone PUBLIC ${portbench_folder})
target_link_libraries(facts_alone PUBLIC portkern_internal portkern_reports)
# clang-tidy 14 misreads va_start in a file that it is given twice.
set_target_properties(facts_alone PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(print_facts print_facts.c)
target_link_libraries(print_facts PRIVATE facts_alone portkern_reports)
set_target_properties(print_facts PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(print_facts fake_nvml fake_old_nvml)

rig_test(diagnosis ENVIRONMENT ${program} PRINT_FACTS=$<TARGET_FILE:print_facts>
         COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_facts.py
                 ${CMAKE_CURRENT_SOURCE_DIR}/test_findings.py)
sanitizers_suffice(diagnosis)

foreach(part outputs odd_reports)
  rig_test(portbench.${part} ENVIRONMENT ${program}
           COMMAND ${pytest} ${PROJECT_SOURCE_DIR}/tests/cli/test_${part}.py)
endforeach()
sanitizers_suffice(portbench.outputs)
thorough_with_sanitizers(portbench.odd_reports)
