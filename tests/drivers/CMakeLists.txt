# Drivers that take on an identity and misbehave on request; see README.md.
enable_language(CXX)
include_directories(. ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/src/include)
add_compile_definitions(_GNU_SOURCE)
# Loaders unload a driver between calls, but its threads and counts must last.
add_link_options(LINKER:-z,nodelete LINKER:-Bsymbolic)
set(here ${CMAKE_CURRENT_BINARY_DIR})

set(PORTKERN_FAKE_KERNELS "" CACHE FILEPATH
    "Another build's libfake_kernels.so: it is slow to compile, and sanitizers do not change it")
if(PORTKERN_FAKE_KERNELS)
  add_library(fake_kernels SHARED IMPORTED GLOBAL)
  set_target_properties(fake_kernels PROPERTIES IMPORTED_LOCATION ${PORTKERN_FAKE_KERNELS})
else()
  file(GLOB cuda_kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cuda/*.cu ${entry_points}/*.cu)
  list(FILTER cuda_kernels EXCLUDE REGEX "/matrix_[^/]*$") # inline PTX
  set_source_files_properties(${cuda_kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS
      "-std=c++17;-O1;-fno-exceptions;-fno-strict-aliasing;-include;kernels/cuda_on_host.h")
  add_library(fake_kernels SHARED kernels/find.c kernels/run.c ${cuda_kernels} ${row_sources})
  target_include_directories(fake_kernels PRIVATE ${PROJECT_SOURCE_DIR}/cuda ${entry_points})
  target_link_libraries(fake_kernels PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  # This replaces the project's options: sanitizers cannot follow fibers, and the warnings are for C.
  set_target_properties(fake_kernels PROPERTIES COMPILE_OPTIONS "-fcf-protection=none"
                        LINK_OPTIONS LINKER:-z,nodelete)
endif()

add_library(fake_control OBJECT config.c faults.c helper.c log.c)
add_library(fake_card OBJECT card.c memory.c wrong.c)

add_library(fake_opencl MODULE opencl/platform.c opencl/program.c opencl/queue.c)
target_include_directories(fake_opencl SYSTEM PRIVATE ${PORTKERN_OPENCL_INCLUDE})
target_link_libraries(fake_opencl PRIVATE fake_control fake_card fake_kernels Threads::Threads)
file(GENERATE OUTPUT ${here}/opencl/fake.icd CONTENT "$<TARGET_FILE:fake_opencl>\n")

file(GLOB manifests /usr/share/vulkan/icd.d/lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json
     /usr/share/vulkan/icd.d/lvp_icd.json)
if(NOT manifests)
  message(FATAL_ERROR "The tests need lavapipe, of mesa-vulkan-drivers: run tools/test")
endif()
list(GET manifests 0 manifest)
file(READ ${manifest} manifest)
string(JSON lavapipe_library GET "${manifest}" ICD library_path)
add_library(fake_vulkan MODULE vulkan/entry.c vulkan/identity.c vulkan/memory.c vulkan/notes.c
            vulkan/queue.c vulkan/record.c)
target_compile_definitions(fake_vulkan PRIVATE LAVAPIPE="${lavapipe_library}")
target_include_directories(fake_vulkan SYSTEM PRIVATE ${PORTKERN_VULKAN_INCLUDE})
target_link_libraries(fake_vulkan PRIVATE fake_control Threads::Threads ${CMAKE_DL_LIBS})
string(JSON manifest SET "${manifest}" ICD library_path "\"$<TARGET_FILE:fake_vulkan>\"")
file(GENERATE OUTPUT ${here}/vulkan/fake.json CONTENT "${manifest}\n")

# As with the real one, libcuda.so.1 is a link to a file that is named after the driver's version.
function(fake_libcuda folder version)
  add_library(fake_${folder} SHARED cuda/context.c cuda/device.c cuda/graph.c cuda/module.c
              cuda/work.c)
  target_include_directories(fake_${folder} SYSTEM PRIVATE ${PORTKERN_CUDA_INCLUDE})
  target_link_libraries(fake_${folder} PRIVATE fake_control fake_card fake_kernels Threads::Threads)
  set_target_properties(fake_${folder} PROPERTIES OUTPUT_NAME cuda VERSION ${version} SOVERSION 1
                        LIBRARY_OUTPUT_DIRECTORY ${here}/${folder})
endfunction()

if(have_cuda)
  fake_libcuda(cuda 580.65.06)
  fake_libcuda(cuda_fermi 390.157)
  target_compile_definitions(fake_cuda_fermi PRIVATE FERMI_ERA)
endif()

# The dynamic linker stops at a file that is not a library, so this one hides a real driver.
file(WRITE ${here}/no_cuda/libcuda.so.1 "")
file(MAKE_DIRECTORY ${here}/no_opencl)

rig_test(drivers ENVIRONMENT ${program}
         COMMAND ${pytest} ${PROJECT_SOURCE_DIR}/tests/cli/test_drivers.py)
if(PORTKERN_SANITIZE)
  thorough(drivers)
endif()
