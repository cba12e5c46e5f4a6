# The plug-in, for two versions of ggml. tools/test fetches their sources.
set(deps ${PROJECT_SOURCE_DIR}/.deps)
set(owners llama.cpp whisper.cpp)
list(TRANSFORM owners REPLACE ".+" ${deps}/ggml-builds/\\0/bin/libggml-base.so OUTPUT_VARIABLE libraries)
add_custom_target(ggml_builds COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build BYPRODUCTS ${libraries})

set(parts plug_in backend_ops programs)
if(PORTKERN_SANITIZE)
  set(parts plug_in)
endif()
foreach(owner library IN ZIP_LISTS owners libraries)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${owner})
  ggml_plug_in(plug_in_for_${owner} ${deps}/${owner} ${folder})
  add_executable(user_of_${owner} user.c layer.c
                 $<$<BOOL:${PORTKERN_SANITIZE}>:$<TARGET_OBJECTS:keep_loaded>>)
  target_include_directories(user_of_${owner} SYSTEM PRIVATE ${deps}/${owner}/ggml/include)
  target_link_libraries(user_of_${owner} PRIVATE ${library} m ${CMAKE_DL_LIBS})
  add_dependencies(user_of_${owner} ggml_builds)
  set_target_properties(user_of_${owner} PROPERTIES OUTPUT_NAME user ENABLE_EXPORTS ON
                        RUNTIME_OUTPUT_DIRECTORY ${folder})
endforeach()

foreach(part IN LISTS parts)
  rig_test(ggml.${part} ENVIRONMENT ${program} PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli
           COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_${part}.py)
endforeach()
if(PORTKERN_SANITIZE)
  thorough(ggml.plug_in)
else()
  # It needs what integrations/ggml/setup builds.
  thorough(ggml.programs)
  set_tests_properties(ggml.programs PROPERTIES TIMEOUT 3600)
endif()
