# What is known about drivers: parsing their strings, the rules, and the manual's table of them.
foreach(part identity rules)
  add_executable(test_${part} test_${part}.c)
  target_link_libraries(test_${part} PRIVATE test_support)
  target_include_directories(test_${part} PRIVATE ..)
  rig_test(knowledge.${part} COMMAND test_${part})
endforeach()
rig_test(knowledge.reports ENVIRONMENT ${program}
         COMMAND ${pytest} ${PROJECT_SOURCE_DIR}/tests/cli/test_reports.py)
sanitizers_suffice(knowledge.identity knowledge.rules)
thorough_with_sanitizers(knowledge.reports)

set(page ${PROJECT_SOURCE_DIR}/docs/appendix/quirks.md)
add_executable(quirk_table ${PROJECT_SOURCE_DIR}/tools/quirk_table/main.c)
target_link_libraries(quirk_table PRIVATE portkern_internal)
add_custom_target(update_quirk_table COMMAND quirk_table --write ${page} VERBATIM)
rig_test(knowledge.manual COMMAND quirk_table --check ${page})
