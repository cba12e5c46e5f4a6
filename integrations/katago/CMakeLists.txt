# Like an engine's backend, it sees portkern only through the public header.
find_package(ZLIB QUIET)
if(NOT ZLIB_FOUND)
  message(STATUS "portkern: katago_net is left out: install zlib1g-dev and build again")
  return()
endif()

add_library(portkern_katago STATIC EXCLUDE_FROM_ALL batch.c error.c evaluator.c layers.c model.c
            network.c reader.c walk.c)
target_include_directories(portkern_katago INTERFACE .)
target_link_libraries(portkern_katago PUBLIC portkern PRIVATE ZLIB::ZLIB m)
add_library(portkern::katago ALIAS portkern_katago)

if(TARGET example_support)
  add_executable(katago_net program/main.c program/bench.c program/positions.c)
  target_compile_definitions(katago_net PRIVATE _GNU_SOURCE)
  target_link_libraries(katago_net PRIVATE portkern_katago example_support)
  set_target_properties(katago_net PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
