cmake_minimum_required(VERSION 3.20)

file(STRINGS src/include/portkern.h version_lines REGEX "define PK_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts . version)
project(portkern VERSION ${version} LANGUAGES C)

option(PORTKERN_VULKAN "Build the Vulkan backend if its tools are found" ON)
option(PORTKERN_CUDA "Build the CUDA backend if nvcc is found" ON)
option(PORTKERN_OPENCL "Build the OpenCL backend if its headers are found" ON)
option(PORTKERN_WERROR "Treat warnings as errors" OFF)
option(PORTKERN_TESTS "Build the tests, which need cmocka and software drivers" OFF)
set(PORTKERN_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")
set(PORTKERN_CUDA_ARCHITECTURES "80;90" CACHE STRING
    "Compute capabilities that get machine code; other cards compile PTX on first use")

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wformat=2 -Wstrict-prototypes
                    -Wmissing-prototypes -Wvla $<$<BOOL:${PORTKERN_WERROR}>:-Werror>)
if(PORTKERN_SANITIZE)
  add_compile_options(-fsanitize=${PORTKERN_SANITIZE} -fno-sanitize-recover=all -g)
  add_link_options(-fsanitize=${PORTKERN_SANITIZE})
endif()

include(cmake/dependencies.cmake)
include(cmake/kernels.cmake)
include(cmake/library.cmake)

file(GLOB_RECURSE bench_sources CONFIGURE_DEPENDS bench/*.c)
add_library(portkern_bench STATIC ${bench_sources})
target_include_directories(portkern_bench PUBLIC bench)
target_link_libraries(portkern_bench PUBLIC portkern_internal)

file(GLOB_RECURSE portbench_sources CONFIGURE_DEPENDS tools/portbench/*.c)
embed(style ${root}/tools/portbench/html/style.css)
add_executable(portbench ${portbench_sources} ${generated}/embedded_style.c)
target_include_directories(portbench PRIVATE tools/portbench)
target_link_libraries(portbench PRIVATE portkern_bench)

add_executable(first_program examples/first_program.c)
target_link_libraries(first_program PRIVATE portkern)
set_target_properties(first_program PROPERTIES RUNTIME_OUTPUT_DIRECTORY examples)

if(PORTKERN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

add_subdirectory(tools/latency)
