# The manual: its tutorial runs, its links lead somewhere, and its API reference is fresh.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
foreach(backend cpu vulkan opencl)
  rig_test(manual.tutorial.${backend} ENVIRONMENT ${program} PORTKERN_BACKEND=${backend}
           PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli
           COMMAND ${pytest} ${here}/test_tutorial.py)
endforeach()
rig_test(manual.links ENVIRONMENT ${program} COMMAND ${pytest} ${here}/test_links.py)
rig_test(manual.reference ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli
         COMMAND ${pytest} ${here}/test_reference.py)
rig_test(manual.figures ENVIRONMENT ${program} COMMAND ${pytest} ${here}/test_figures.py)
rig_test(manual.cards COMMAND ${PROJECT_SOURCE_DIR}/tools/cards.py $<TARGET_FILE:portbench> --check)
