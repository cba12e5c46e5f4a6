# portbench, and the code of its benchmarks and checks, which the tests use too.

file(GLOB_RECURSE bench_sources CONFIGURE_DEPENDS bench/*.c)
add_library(portkern_bench STATIC ${bench_sources})
target_include_directories(portkern_bench PUBLIC bench)
target_link_libraries(portkern_bench PUBLIC portkern_internal)
find_path(PORTKERN_HWLOC_INCLUDE hwloc.h)
find_library(PORTKERN_HWLOC_LIBRARY hwloc)
if(PORTKERN_HWLOC_INCLUDE AND PORTKERN_HWLOC_LIBRARY)
  set_source_files_properties(bench/numa.c PROPERTIES COMPILE_DEFINITIONS HAVE_HWLOC)
  target_include_directories(portkern_bench SYSTEM PRIVATE ${PORTKERN_HWLOC_INCLUDE})
  target_link_libraries(portkern_bench PRIVATE ${PORTKERN_HWLOC_LIBRARY})
else()
  message(STATUS "portkern: portbench will not tell NUMA nodes apart: install libhwloc-dev and build again")
endif()

# The .npy files of portbench and the examples. It needs nothing of the library's.
add_library(portkern_npy STATIC tools/npy/npy.c)
target_include_directories(portkern_npy PUBLIC tools/npy src/include PRIVATE src)
target_link_libraries(portkern_npy PUBLIC portkern_outputs)

# What only reads reports. Of the library it may use the parts that know no device: text, errors,
# the system's calls, JSON and PCI addresses.
file(GLOB_RECURSE reports_sources CONFIGURE_DEPENDS tools/reports/*.c)
embed(style ${root}/tools/reports/html/style.css)
add_library(portkern_reports OBJECT ${reports_sources} ${generated}/embedded_style.c)
target_include_directories(portkern_reports PUBLIC tools/reports src src/include)
target_compile_definitions(portkern_reports PUBLIC _GNU_SOURCE)
target_link_libraries(portkern_reports PUBLIC portkern_outputs portkern_xxhash portkern_cjson
                      ${system_libraries})

# This program does nothing. It links those two alone, and so fails the build if the reports call
# anything else.
set(deviceless "/src/(base/[^/]*|os/(posix/|windows/)?[^/]*|select/json|backend/route_info)\\.c\\.o")
file(CONFIGURE OUTPUT ${generated}/reports_alone.c CONTENT "int main(void) { return 0; }\n")
add_executable(reports_alone ${generated}/reports_alone.c
               $<FILTER:$<TARGET_OBJECTS:portkern_objects>,INCLUDE,${deviceless}>)
target_link_libraries(reports_alone PRIVATE portkern_reports)
set_target_properties(reports_alone PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${generated})

file(GLOB_RECURSE portbench_sources CONFIGURE_DEPENDS tools/portbench/*.c)
list(FILTER portbench_sources EXCLUDE REGEX "/${other_platform}/[^/]*$")
add_executable(portbench ${portbench_sources})
target_include_directories(portbench PRIVATE tools/portbench)
target_link_libraries(portbench PRIVATE portkern_bench portkern_npy portkern_reports)
if(NOT WIN32)
  target_link_libraries(portbench PRIVATE portkern_compilers)
endif()
add_dependencies(portbench reports_alone)
