# What a program that was built against a release relies on; see docs/contributing.md.
file(GLOB entry_points CONFIGURE_DEPENDS ${src}/api/*.c)
file(GLOB op_sources CONFIGURE_DEPENDS ${src}/ops/*/*.c)
foreach(source IN LISTS op_sources)
  file(STRINGS ${source} public_functions REGEX "^[a-z0-9_]+ pk_")
  if(public_functions)
    list(APPEND entry_points ${source})
  endif()
endforeach()

# libabigail reads the types from the debugging information of the files that define pk_ functions.
set_property(SOURCE ${entry_points} ${src}/base/error.c ${src}/backend/route_info.c
             TARGET_DIRECTORY portkern_objects APPEND PROPERTY COMPILE_OPTIONS -g)

# A later library: the entry points again, with one more field in each struct that begins with its size.
set(later ${CMAKE_CURRENT_BINARY_DIR}/later)
file(GLOB public_headers CONFIGURE_DEPENDS ${src}/include/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${public_headers})
foreach(header IN LISTS public_headers)
  file(READ ${header} text)
  string(REGEX REPLACE "\n} (pk_options|pk_[a-z_]+_desc);" "\nuint64_t added;} \\1;" text "${text}")
  get_filename_component(name ${header} NAME)
  file(CONFIGURE OUTPUT ${later}/${name} CONTENT "${text}" @ONLY)
endforeach()
add_library(portkern_later SHARED ${entry_points})
target_include_directories(portkern_later BEFORE PRIVATE ${later})
target_compile_options(portkern_later PRIVATE -O0 -g)
target_link_libraries(portkern_later PRIVATE portkern_internal)
target_link_options(portkern_later PRIVATE -Wl,--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(portkern_later PROPERTIES OUTPUT_NAME portkern LIBRARY_OUTPUT_DIRECTORY ${later}
                      SOVERSION ${PROJECT_VERSION_MAJOR} EXPORT_COMPILE_COMMANDS OFF)

add_executable(older_program older_program.c ../support.c)
target_compile_definitions(older_program PRIVATE _GNU_SOURCE)
target_link_libraries(older_program PRIVATE portkern portkern_cmocka)
rig_test(abi.same_library ENVIRONMENT PORTKERN_BACKEND=cpu COMMAND older_program)
rig_test(abi.later_library ENVIRONMENT PORTKERN_BACKEND=cpu LD_LIBRARY_PATH=${later}
         COMMAND older_program later)
rig_test(abi ENVIRONMENT LIBPORTKERN=$<TARGET_FILE:portkern> LATER=$<TARGET_FILE:portkern_later>
         COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_abi.py)
