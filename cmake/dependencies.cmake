# Finds what the build needs. For each backend B, sets have_B, or B_left_out to the reason.

find_package(Threads REQUIRED)
set(generated ${PROJECT_BINARY_DIR}/generated)

# For headers that are the same on every platform, so that a cross build can take the host's.
macro(find_headers variable header) # FIND_PATH_OPTIONS...
  find_path(${variable} ${header} ${ARGN} PATHS /usr/local/include /usr/include
            CMAKE_FIND_ROOT_PATH_BOTH)
endmacro()

# A cross build must not see the host's C library beside them, so it gets copies in another folder.
function(isolate_headers variable) # FILES_OR_FOLDERS...
  if(NOT CMAKE_CROSSCOMPILING)
    return()
  endif()
  foreach(name IN LISTS ARGN)
    if(EXISTS ${${variable}}/${name})
      file(COPY ${${variable}}/${name} DESTINATION ${generated}/include PATTERN *.hpp EXCLUDE)
    endif()
  endforeach()
  set(${variable} ${generated}/include PARENT_SCOPE)
endfunction()

function(require_library name header package)
  find_path(PORTKERN_${name}_INCLUDE ${header})
  find_library(PORTKERN_${name}_LIBRARY ${name})
  if(NOT PORTKERN_${name}_INCLUDE OR NOT PORTKERN_${name}_LIBRARY)
    message(FATAL_ERROR "portkern needs ${package}")
  endif()
  add_library(portkern_${name} INTERFACE IMPORTED)
  target_include_directories(portkern_${name} INTERFACE ${PORTKERN_${name}_INCLUDE})
  target_link_libraries(portkern_${name} INTERFACE ${PORTKERN_${name}_LIBRARY})
endfunction()

# tools/setup puts a newer glslang in .deps where it can.
find_program(PORTKERN_GLSLANG NAMES glslang glslangValidator
             HINTS ${PROJECT_SOURCE_DIR}/.deps/glslang/bin)
find_headers(PORTKERN_VULKAN_INCLUDE vulkan/vulkan.h)
find_headers(PORTKERN_VOLK_INCLUDE volk.c PATH_SUFFIXES volk)
if(NOT PORTKERN_VULKAN)
  set(vulkan_left_out "PORTKERN_VULKAN is off")
elseif(NOT PORTKERN_GLSLANG)
  set(vulkan_left_out "glslang was not found; install glslang-tools and build again")
elseif(NOT PORTKERN_VULKAN_INCLUDE OR NOT PORTKERN_VOLK_INCLUDE)
  set(vulkan_left_out "headers were not found; install libvulkan-dev and libvulkan-volk-dev and build again")
endif()

find_headers(PORTKERN_OPENCL_INCLUDE CL/cl.h)
if(NOT PORTKERN_OPENCL)
  set(opencl_left_out "PORTKERN_OPENCL is off")
elseif(NOT PORTKERN_OPENCL_INCLUDE)
  set(opencl_left_out "headers were not found; install opencl-c-headers and build again")
endif()

find_program(PORTKERN_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATH_SUFFIXES bin)
if(PORTKERN_CUDA AND PORTKERN_NVCC)
  get_filename_component(toolkit ${PORTKERN_NVCC} REALPATH)
  get_filename_component(toolkit ${toolkit}/../.. ABSOLUTE)
  find_headers(PORTKERN_CUDA_INCLUDE cuda.h HINTS ${toolkit}/include
               ${toolkit}/targets/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux/include)
  execute_process(COMMAND ${PORTKERN_NVCC} --list-gpu-arch OUTPUT_VARIABLE nvcc_targets ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+" nvcc_targets "${nvcc_targets}")
  list(SORT nvcc_targets COMPARE NATURAL)
endif()
if(NOT PORTKERN_CUDA)
  set(cuda_left_out "PORTKERN_CUDA is off")
elseif(NOT PORTKERN_NVCC OR NOT PORTKERN_CUDA_INCLUDE OR NOT nvcc_targets)
  set(cuda_left_out "nvcc was not found; install the CUDA toolkit (11.1 or later) and build again")
endif()

# nvcc has dropped old cards and drivers, and clang has not. Kept away from the toolkit, it writes
# the oldest PTX that it knows. A trial shows whether that is old enough: Fermi's last driver reads
# up to 6.1. Sets have_old_ptx.
set(old_ptx_flags -x cuda --cuda-device-only -nocudainc -nocudalib
    --cuda-path=/nonexistent -std=c++17 -O3 -ffp-contract=fast -I${PROJECT_SOURCE_DIR}/src -S)
# LLVM would move a tile's multiplications down past its edge tests, and ptxas would then spill the
# operands that wait for them.
list(APPEND old_ptx_flags -mllvm -disable-machine-sink -mllvm -instcombine-code-sinking=false)
if(NOT cuda_left_out)
  find_program(PORTKERN_CLANG NAMES clang-14 clang-15 clang)
  if(PORTKERN_CLANG)
    execute_process(COMMAND ${PORTKERN_CLANG} ${old_ptx_flags} --cuda-gpu-arch=sm_20 -o -
                            ${PROJECT_SOURCE_DIR}/cuda/memory_read.cu
                    OUTPUT_VARIABLE trial_ptx ERROR_QUIET)
  endif()
  set(without_old_ptx "CUDA will not run on cards or drivers that are too old for this nvcc")
  if(NOT PORTKERN_CLANG)
    message(STATUS "portkern: ${without_old_ptx}: clang was not found; install clang-14 and build again")
  elseif(trial_ptx MATCHES "\\.version ([0-9.]+)\n\\.target sm_20\n" AND CMAKE_MATCH_1 VERSION_LESS_EQUAL 6.1)
    set(have_old_ptx TRUE)
  else()
    message(STATUS "portkern: ${without_old_ptx}: ${PORTKERN_CLANG} writes no PTX for sm_20 and CUDA 9.1; set PORTKERN_CLANG to clang-14")
  endif()
endif()

if(NOT vulkan_left_out)
  execute_process(COMMAND ${PORTKERN_GLSLANG} --quiet --target-env vulkan1.3 -DTYPE=TYPE_BF16
                          -I${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/shaders/matrix_nv2.comp
                          -o ${PROJECT_BINARY_DIR}/trial.spv
                  RESULT_VARIABLE refused OUTPUT_QUIET ERROR_QUIET)
  if(refused)
    message(STATUS "portkern: Vulkan's matrix units are left out: ${PORTKERN_GLSLANG} is too old for them; tools/setup takes a newer one")
  else()
    set(BUILD_VULKAN_MATRICES TRUE)
  endif()
endif()
if(NOT cuda_left_out)
  execute_process(COMMAND ${PORTKERN_NVCC} --version OUTPUT_VARIABLE nvcc_version)
  if(nvcc_version MATCHES "release ([0-9]+)" AND CMAKE_MATCH_1 GREATER_EQUAL 12)
    set(BUILD_CUDA_HOPPER TRUE)
  else()
    message(STATUS "portkern: Hopper's own matrix kernels are left out: they need CUDA 12")
  endif()
endif()

foreach(backend vulkan cuda opencl)
  string(TOUPPER ${backend} upper)
  if(${backend}_left_out)
    message(STATUS "portkern: the ${backend} backend is left out: ${${backend}_left_out}")
    set(BUILD_${upper} NULL)
  else()
    message(STATUS "portkern: the ${backend} backend is built")
    set(have_${backend} TRUE)
    set(BUILD_${upper} &backend_${backend})
  endif()
endforeach()
isolate_headers(PORTKERN_VULKAN_INCLUDE vulkan vk_video)
isolate_headers(PORTKERN_VOLK_INCLUDE volk.h volk.c)
isolate_headers(PORTKERN_OPENCL_INCLUDE CL)
isolate_headers(PORTKERN_CUDA_INCLUDE cuda.h)
configure_file(${CMAKE_CURRENT_LIST_DIR}/build_config.h.in generated/build_config.h @ONLY)
