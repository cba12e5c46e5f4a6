# It holds the library's functions, whose settings and estimates it shares. Its contexts and fork handler
# last as long as the process, so it is never unloaded.
add_library(portkern_blas SHARED interface.c neighbours.c pool.c race.c route.c
            $<TARGET_OBJECTS:portkern_held_helper>)
target_link_libraries(portkern_blas PRIVATE portkern_internal)
target_link_options(portkern_blas PRIVATE LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(portkern_blas PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}
                      LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:portkern>)
without_kernels(portkern_blas)
add_dependencies(portkern_blas portkern)
add_library(portkern::blas ALIAS portkern_blas)
