# The example network; a part of CMakeLists.txt.
set(examples_tests ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_examples.py)

rig_test(examples.files ENVIRONMENT ${program} PORTKERN_BACKEND=cpu
         COMMAND ${pytest} ${examples_tests}::TestFiles)
rig_test(examples.cpu ENVIRONMENT ${program} PORTKERN_BACKEND=cpu
         COMMAND ${pytest} ${examples_tests}::TestNetworks)
sanitizers_suffice(examples.cpu)
thorough_with_sanitizers(examples.files)

if(PORTKERN_SANITIZE)
  target_sources(whisper_encoder PRIVATE $<TARGET_OBJECTS:keep_loaded>)
else()
  foreach(backend vulkan opencl)
    rig_test(examples.${backend} ENVIRONMENT ${program} PORTKERN_BACKEND=${backend}
             COMMAND ${pytest} ${examples_tests}::TestNetworks)
  endforeach()
  rig_test(examples.fake_card ENVIRONMENT ${program}
           COMMAND ${pytest} ${examples_tests}::TestOnAFakeCard)
endif()
