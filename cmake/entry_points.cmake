# The rows say which kernels there are. This builds tools/entry_points with them and runs it, and is
# done again whenever they change. Sets `kernels` to the names of those that every API has.

set(entry_points ${generated}/entry_points)
file(GLOB row_sources CONFIGURE_DEPENDS ${root}/src/ops/*/rows.c)
file(GLOB row_headers ${root}/src/ops/*/row*.h ${root}/src/ops/*/args.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${row_sources} ${row_headers}
             ${root}/src/ops/list.def ${root}/src/core/row.h ${root}/tools/entry_points/main.c)

set(host_compiler ${CMAKE_C_COMPILER})
if(CMAKE_CROSSCOMPILING)
  set(host_compiler cc)
endif()
set(fresh ${generated}/entry_points.new)
file(REMOVE_RECURSE ${fresh})
file(MAKE_DIRECTORY ${fresh}/entries)
execute_process(COMMAND ${host_compiler} -std=c11 -D_GNU_SOURCE -I${root}/src -I${root}/src/include
                        ${root}/tools/entry_points/main.c ${row_sources} -o ${generated}/write_entry_points
                COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${generated}/write_entry_points ${fresh} COMMAND_ERROR_IS_FATAL ANY)

# A file that is unchanged keeps its time, so that its kernel is not compiled again.
file(GLOB_RECURSE written RELATIVE ${fresh} ${fresh}/*)
file(GLOB_RECURSE outdated RELATIVE ${entry_points} ${entry_points}/*)
foreach(name IN LISTS written)
  file(READ ${fresh}/${name} text)
  file(CONFIGURE OUTPUT ${entry_points}/${name} CONTENT "${text}" @ONLY)
  list(REMOVE_ITEM outdated ${name})
endforeach()
foreach(name IN LISTS outdated)
  file(REMOVE ${entry_points}/${name})
endforeach()

file(GLOB kernels CONFIGURE_DEPENDS RELATIVE ${root}/shaders ${root}/shaders/*.comp)
list(APPEND kernels ${written})
list(FILTER kernels INCLUDE REGEX "\\.comp$")
list(FILTER kernels EXCLUDE REGEX "^matrix_")
list(TRANSFORM kernels REPLACE "\\.comp$" "")
set(cuda_includes -I${root}/cuda -I${entry_points})

macro(find_kernel folder file) # sets `source`
  set(source ${root}/${folder}/${file})
  if(NOT EXISTS ${source})
    set(source ${entry_points}/${file})
  endif()
endmacro()
