# Checks for hardware that is not here; see README.md. They test compilers' output and
# kernels, which sanitizers do not see.
if(PORTKERN_SANITIZE)
  return()
endif()

add_library(hardware_support STATIC inner_loop.c registers.c tool.c vulkan_device.c)
target_include_directories(hardware_support SYSTEM PUBLIC ${PORTKERN_VULKAN_INCLUDE}
                           ${PORTKERN_VOLK_INCLUDE})
target_link_libraries(hardware_support PUBLIC portkern_internal)

set(must_fail ${CMAKE_CURRENT_SOURCE_DIR}/must_fail.sh)

set(PORTKERN_OLD_PTXAS ${PROJECT_SOURCE_DIR}/.deps/ptxas11/nvidia/cuda_nvcc/bin/ptxas CACHE FILEPATH
    "The ptxas of CUDA 11.8, for the tests")
set(PORTKERN_RADV_25 ${PROJECT_SOURCE_DIR}/.deps/radv25 CACHE PATH "Mesa 25.0 unpacked, for the tests")
set(PORTKERN_RADV_26 ${PROJECT_SOURCE_DIR}/.deps/radv26 CACHE PATH
    "Mesa 26 with its drm-shim and C library unpacked, for the tests")
set(PORTKERN_ROCM_DEVICE_LIBRARIES /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/amdgcn/bitcode CACHE PATH
    "The bitcode of rocm-device-libs, for the tests")

# Compiling every default row for every chip takes ten minutes. So the chips of a compiler share the
# rows out, and each also gets the rows of its large GEMMs and those in ALSO. --thorough does it all.
function(compile_for chip part parts)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "ALSO;ENVIRONMENT;COMMAND")
  rig_test(hardware.${chip} ENVIRONMENT ${arg_ENVIRONMENT}
           COMMAND ${arg_COMMAND} ${part}/${parts} headline ${arg_ALSO})
  rig_test(hardware.${chip}.whole ENVIRONMENT ${arg_ENVIRONMENT} COMMAND ${arg_COMMAND} default)
  thorough(hardware.${chip}.whole)
endfunction()

# ---- NVIDIA. Without clang there is no old PTX, and these fail. ----
if(have_cuda)
  find_program(PORTKERN_PTXAS ptxas HINTS ${toolkit}/bin REQUIRED)
  add_executable(test_old_ptx test_old_ptx.c)
  add_executable(nvidia nvidia.c)
  foreach(program test_old_ptx nvidia)
    target_include_directories(${program} SYSTEM PRIVATE ${PORTKERN_CUDA_INCLUDE})
    target_link_libraries(${program} PRIVATE hardware_support)
  endforeach()
  target_include_directories(test_old_ptx PRIVATE ..)
  target_compile_definitions(test_old_ptx PRIVATE PTXAS="${PORTKERN_PTXAS}")
  target_link_libraries(test_old_ptx PRIVATE test_support)
  rig_test(hardware.old_ptx COMMAND test_old_ptx)

  set(capabilities 35 52 61 70 75 86 120)
  foreach(capability IN LISTS capabilities)
    list(FIND capabilities ${capability} part)
    if(capability LESS 75)
      compile_for(sm_${capability} ${part} 7 COMMAND nvidia ${PORTKERN_OLD_PTXAS} ${capability} old)
      continue()
    endif()
    compile_for(sm_${capability} ${part} 7 COMMAND nvidia ${PORTKERN_PTXAS} ${capability} old)
    # Only --thorough has nvcc optimise.
    rig_test(hardware.sm_${capability}.nvcc COMMAND nvidia ${PORTKERN_PTXAS} ${capability} new default)
    thorough(hardware.sm_${capability}.nvcc)
  endforeach()
  # The rows that only later chips have, whichever part they fall in.
  rig_test(hardware.sm_75.matrix COMMAND nvidia ${PORTKERN_PTXAS} 75 old matrix *.dot.*)
  rig_test(hardware.sm_86.matrix COMMAND nvidia ${PORTKERN_PTXAS} 86 old *.mma.* *.mma)
  rig_test(hardware.sm_61.large_groups COMMAND nvidia ${PORTKERN_OLD_PTXAS} 61 old project.*)
  rig_test(hardware.nvidia.sees_spills
           COMMAND ${must_fail} "a default row spills" $<TARGET_FILE:nvidia> ${PORTKERN_PTXAS} 75
                   cramped gemm.f32.128x128x8-16x8.nt)
endif()

# ---- AMD ----
add_executable(amd_vulkan amd_vulkan.c)
target_link_libraries(amd_vulkan PRIVATE hardware_support)
set(manifest usr/share/vulkan/icd.d/radeon_icd.json)
set(libraries usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
set(on_25 VK_DRIVER_FILES=${PORTKERN_RADV_25}/${manifest} MESA_SHADER_CACHE_DISABLE=true
    LD_LIBRARY_PATH=${PORTKERN_RADV_25}/${libraries})
set(on_26 VK_DRIVER_FILES=${PORTKERN_RADV_26}/${manifest} MESA_SHADER_CACHE_DISABLE=true)
set(libraries ${PORTKERN_RADV_26}/${libraries})
set(on_shim ${libraries}/ld-linux-x86-64.so.2 --library-path ${libraries}
    --preload ${libraries}/libamdgpu_noop_drm_shim.so $<TARGET_FILE:amd_vulkan>)

compile_for(radv.polaris10 0 9 ENVIRONMENT ${on_25} COMMAND amd_vulkan polaris10 64)
compile_for(radv.navi10.32 1 9 ENVIRONMENT ${on_25} COMMAND amd_vulkan navi10 32)
compile_for(radv.navi10.64 2 9 ENVIRONMENT ${on_25} COMMAND amd_vulkan navi10 64)
compile_for(radv.navi21.32 3 9 ENVIRONMENT ${on_25} COMMAND amd_vulkan navi21 32)
compile_for(radv.navi21.64 4 9 ENVIRONMENT ${on_25} COMMAND amd_vulkan navi21 64 ALSO tiles)
compile_for(radv.navi31.32 5 9 ENVIRONMENT ${on_25} COMMAND amd_vulkan navi31 32 ALSO matrix)
compile_for(radv.navi31.64 6 9 ENVIRONMENT ${on_25} COMMAND amd_vulkan navi31 64)
# Only the later Mesa has RDNA 4's matrices, and dot products of f16.
set(on_rdna4 ENVIRONMENT ${on_26} AMDGPU_GPU_ID=gfx1201 COMMAND ${on_shim} gfx1201)
compile_for(radv.gfx1201.32 7 9 ${on_rdna4} 32 ALSO matrix)
compile_for(radv.gfx1201.64 8 9 ${on_rdna4} 64)
rig_test(hardware.radv.dot_f16 ENVIRONMENT ${on_26} AMDGPU_GPU_ID=navi21
         COMMAND ${on_shim} navi21 64 *.f16.dot.*)
rig_test(hardware.radv.every_row ENVIRONMENT ${on_25} COMMAND amd_vulkan navi31 32 *)
rig_test(hardware.radv.sees_spills ENVIRONMENT ${on_25}
         COMMAND ${must_fail} "a default row spills" $<TARGET_FILE:amd_vulkan> navi21 64 oversized)
rig_test(hardware.radv.sees_thin_loops ENVIRONMENT ${on_25}
         COMMAND ${must_fail} "too few multiply-adds" $<TARGET_FILE:amd_vulkan> navi21 64 undersized)

add_executable(amd_opencl amd_opencl.c)
target_compile_definitions(amd_opencl PRIVATE
                           ROCM_DEVICE_LIBRARIES="${PORTKERN_ROCM_DEVICE_LIBRARIES}")
target_include_directories(amd_opencl SYSTEM PRIVATE ${PORTKERN_OPENCL_INCLUDE})
target_link_libraries(amd_opencl PRIVATE hardware_support)
set(chips gfx803 gfx1010 gfx1030 gfx1100 gfx1200)
foreach(chip IN LISTS chips)
  list(FIND chips ${chip} part)
  compile_for(clang.${chip} ${part} 5 COMMAND amd_opencl ${chip})
endforeach()
# Clang is the slowest of these compilers. RADV still compiles for these chips.
thorough(hardware.clang.gfx803 hardware.clang.gfx1010 hardware.clang.gfx1100 hardware.clang.gfx1200)
rig_test(hardware.clang.sees_spills
         COMMAND ${must_fail} "a default row spills" $<TARGET_FILE:amd_opencl> gfx1030 oversized)

# ---- Subgroup sizes. Lavapipe's is its vector width in floats: 8 in the other tests. ----
add_custom_command(
  OUTPUT count_lanes.h
  COMMAND ${PORTKERN_GLSLANG} --quiet --target-env vulkan1.1 --vn count_lanes_code
          ${CMAKE_CURRENT_SOURCE_DIR}/count_lanes.comp -o count_lanes.h
  DEPENDS count_lanes.comp
  VERBATIM)
add_executable(at_subgroup_size at_subgroup_size.c count_lanes.h)
target_include_directories(at_subgroup_size SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(at_subgroup_size PRIVATE hardware_support)

foreach(lanes 4 16)
  math(EXPR bits "32 * ${lanes}")
  # No cache is known to tell one width from another, so each width has its own.
  set(environment LP_NATIVE_VECTOR_WIDTH=${bits}
      MESA_SHADER_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/mesa-${lanes}
      PORTKERN_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache-${lanes})
  set(suite at_subgroup_size ${lanes} ${check} --backend vulkan)
  rig_test(hardware.subgroup${lanes}.hash ENVIRONMENT ${environment}
           COMMAND ${suite} --variant hash.xxh32.staged)
  # One tile each of convolution, Winograd, and GEMM in layouts nn and tn.
  rig_test(hardware.subgroup${lanes}.small_tiles ENVIRONMENT ${environment}
           COMMAND ${suite} --variant *x32x16*[4n])
  rig_test(hardware.subgroup${lanes}.skinny ENVIRONMENT ${environment}
           COMMAND ${suite} --variant gemm.f32.skinny-4)
endforeach()
rig_test(hardware.subgroup.sees_wrong_size ENVIRONMENT LP_NATIVE_VECTOR_WIDTH=128
         COMMAND ${must_fail} "has 4 lanes, not 16"
                 $<TARGET_FILE:at_subgroup_size> 16 ${check} --backend vulkan)

thorough(hardware.radv.every_row hardware.clang.sees_spills hardware.subgroup4.small_tiles
         hardware.subgroup16.small_tiles)

# ---- The latency program runs, and its bare launches give the right result. ----
rig_test(latency ENVIRONMENT ${synchronisation}
         COMMAND portkern-latency --backend vulkan,opencl --samples 1 --calls 100)
rig_test(latency.isolation
         COMMAND portkern-latency --backend opencl --only isolation --samples 1 --calls 10)
