# The library as other programs get it: installed, packaged, embedded, or in place of a BLAS.
add_executable(blas_user blas_user.c)
target_include_directories(blas_user PRIVATE ${PROJECT_SOURCE_DIR}/blas ${PROJECT_SOURCE_DIR}/src/include)
target_compile_definitions(blas_user PRIVATE _GNU_SOURCE)
target_link_libraries(blas_user PRIVATE portkern_blas Threads::Threads m)

# The tests build these their own ways. Here they get the warnings, and lint.
add_library(outside OBJECT outside.c own_copies.c blas_plug_in.c)
target_include_directories(outside SYSTEM PRIVATE ${PORTKERN_VULKAN_INCLUDE} ${PORTKERN_VOLK_INCLUDE})
target_link_libraries(outside PRIVATE portkern portkern_xxhash portkern_cjson)
set_source_files_properties(blas_plug_in.c PROPERTIES COMPILE_DEFINITIONS _GNU_SOURCE)

set(environment ${program} PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli CC=${CMAKE_C_COMPILER})
set(here ${CMAKE_CURRENT_SOURCE_DIR})
if(PORTKERN_SANITIZE)
  # Sanitizers must come first among preloaded libraries, and cannot link into a plain program.
  target_sources(blas_user PRIVATE $<TARGET_OBJECTS:keep_loaded>)
  rig_test(blas.linked ENVIRONMENT ${environment} COMMAND ${pytest} ${here}/test_blas.py::TestLinked)
else()
  rig_test(blas ENVIRONMENT ${environment} COMMAND ${pytest} ${here}/test_blas.py)
  rig_test(install ENVIRONMENT ${environment} "OWN_COPIES=${own_copies}"
           COMMAND ${pytest} ${here}/test_install.py -k "not fetch_content")
  # It compiles the whole library once more.
  rig_test(install.fetch_content ENVIRONMENT ${environment} "OWN_COPIES=${own_copies}"
           COMMAND ${pytest} ${here}/test_install.py -k fetch_content)
  thorough(install.fetch_content)
endif()
