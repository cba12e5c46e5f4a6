if(NOT TARGET katago_net)
  message(FATAL_ERROR "The tests need zlib1g-dev: run tools/test")
endif()
foreach(name test_katago fuzz_katago)
  add_executable(${name} ${name}.c)
  target_include_directories(${name} PRIVATE ..)
  target_link_libraries(${name} PRIVATE portkern_katago test_support)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ..)
endforeach()

set(made_up ${CMAKE_CURRENT_SOURCE_DIR}/test_made_up.py)
rig_test(katago.cpu ENVIRONMENT ${program} PORTKERN_BACKEND=cpu
         COMMAND ${pytest} ${made_up}::TestOnARoute ${made_up}::TestOnTheCpu)
rig_test(katago.inputs ENVIRONMENT ${program} SANITIZED=${PORTKERN_SANITIZE}
         COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_inputs.py)
sanitizers_suffice(katago.cpu)
if(PORTKERN_SANITIZE)
  foreach(name katago_net test_katago fuzz_katago)
    target_sources(${name} PRIVATE $<TARGET_OBJECTS:keep_loaded>)
  endforeach()
  return()
endif()

foreach(backend vulkan opencl)
  rig_test(katago.${backend} ENVIRONMENT ${program} PORTKERN_BACKEND=${backend}
           COMMAND ${pytest} ${made_up}::TestOnARoute)
endforeach()
rig_test(katago.fake_card ENVIRONMENT ${program} COMMAND ${pytest} ${made_up}::TestOnAFakeCard)

set(PORTKERN_KATAGO ${PROJECT_SOURCE_DIR}/.deps/katago CACHE PATH
    "The prefix of conda-forge's katago, whose engine and networks the tests use")
set(with_engine ENVIRONMENT ${program} KATAGO=${PORTKERN_KATAGO})
set(engine_tests ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_engine.py)
rig_test(katago.engine ${with_engine} COMMAND ${engine_tests} -k "not many")
rig_test(katago.engine.many ${with_engine} PORTKERN_BACKEND=cpu COMMAND ${engine_tests} -k many)
thorough(katago.engine.many)
