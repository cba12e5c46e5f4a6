# The examples see the library as any program does: through portkern.h and the shared library.
add_executable(first_program first_program.c)
target_link_libraries(first_program PRIVATE portkern)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(example_support STATIC ${support_sources})
if(WIN32)
  enable_language(RC)
  target_sources(example_support PRIVATE support/windows/system.c
                 INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/support/windows/utf8.rc)
else()
  target_sources(example_support PRIVATE support/posix/system.c)
endif()
target_compile_definitions(example_support PRIVATE _GNU_SOURCE)
target_include_directories(example_support INTERFACE .)
target_link_libraries(example_support PUBLIC portkern portkern_npy portkern_cjson m)

add_executable(whisper_encoder whisper_encoder.c)
target_link_libraries(whisper_encoder PRIVATE example_support)

# Only compiled: it is meant to be linked to whichever BLAS is to be timed.
if(NOT WIN32)
  add_library(plain_sgemm OBJECT plain_sgemm.c)
  target_compile_definitions(plain_sgemm PRIVATE _GNU_SOURCE)
endif()

if(can_make_bundles)
  add_subdirectory(cryptonight)
else()
  message(STATUS "portkern: the example cryptonight is left out: it needs clang, or in a cross build PORTKERN_KERNELS_FROM")
endif()
