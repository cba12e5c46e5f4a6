# portkern-bundle. It holds the dialect, so it needs no other file.
set(dialects vulkan.glsl opencl.cl cuda.cuh cpu.h)
set(folders shaders opencl cuda src)
file(GLOB parts CONFIGURE_DEPENDS dialect/* ${root}/*/dialect.* ${root}/*/common.* ${root}/src/ops/*.h
     ${root}/shaders/pairs.glsl ${root}/src/ops/hash/kernels/*.h ${root}/src/bundle/cpu_thread.h)
foreach(dialect folder IN ZIP_LISTS dialects folders)
  set(flat ${CMAKE_CURRENT_BINARY_DIR}/${dialect})
  add_custom_command(
    OUTPUT ${flat}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${CMAKE_CURRENT_SOURCE_DIR}/dialect/${dialect} -DOUTPUT=${flat}
            -DFOLDERS=${root}/${folder}|${root}/src|${CMAKE_CURRENT_SOURCE_DIR} -P ${root}/cmake/flatten.cmake
    DEPENDS ${parts} ${root}/cmake/flatten.cmake
    VERBATIM)
  list(APPEND flat_dialects ${flat})
endforeach()
embed(dialects ${flat_dialects})

add_library(portkern_compilers STATIC compilers.c)
target_include_directories(portkern_compilers PUBLIC .)
target_link_libraries(portkern_compilers PUBLIC portkern_internal)

add_executable(portkern-bundle main.c source.c compile.c c_file.c ${generated}/embedded_dialects.c)
target_link_libraries(portkern-bundle PRIVATE portkern_compilers portkern_outputs)
without_kernels(portkern-bundle)
set_target_properties(portkern-bundle PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_executable(portkern::bundle ALIAS portkern-bundle)
