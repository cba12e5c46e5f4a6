# A project that uses portkern: an installed one, or with -DREPOSITORY=URL its source.
cmake_minimum_required(VERSION 3.20)
project(outside C)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(portkern GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(portkern)
else()
  find_package(portkern 0.1 REQUIRED)
endif()

add_executable(with_shared ../outside.c)
target_link_libraries(with_shared PRIVATE portkern::portkern)

add_executable(with_static ../outside.c)
target_compile_definitions(with_static PRIVATE OWN_HELPER)
target_link_libraries(with_static PRIVATE portkern::static)
