# Checks for hardware that is not here; see README.md. They test compilers' output and
# kernels, which sanitizers do not see.
if(PORTKERN_SANITIZE)
  return()
endif()

add_library(hardware_support STATIC registers.c tool.c vulkan_device.c)
target_include_directories(hardware_support SYSTEM PUBLIC ${PORTKERN_VULKAN_INCLUDE}
                           ${PORTKERN_VOLK_INCLUDE})
target_link_libraries(hardware_support PUBLIC portkern_internal)

set(must_fail ${CMAKE_CURRENT_SOURCE_DIR}/must_fail.sh)

# ---- Old NVIDIA. Without clang there is no old PTX, and this fails. ----
if(have_cuda)
  find_program(PORTKERN_PTXAS ptxas HINTS ${toolkit}/bin REQUIRED)
  add_executable(test_old_ptx test_old_ptx.c)
  target_include_directories(test_old_ptx PRIVATE ..)
  target_include_directories(test_old_ptx SYSTEM PRIVATE ${PORTKERN_CUDA_INCLUDE})
  target_compile_definitions(test_old_ptx PRIVATE PTXAS="${PORTKERN_PTXAS}")
  target_link_libraries(test_old_ptx PRIVATE hardware_support test_support)
  rig_test(hardware.old_ptx COMMAND test_old_ptx)
endif()

# ---- AMD ----
add_executable(amd_vulkan amd_vulkan.c)
target_link_libraries(amd_vulkan PRIVATE hardware_support)
file(GLOB radv /usr/share/vulkan/icd.d/radeon_icd*.json)
list(JOIN radv ":" radv)
set(on_radv VK_DRIVER_FILES=${radv} VK_ICD_FILENAMES=${radv} MESA_SHADER_CACHE_DISABLE=true)
# Spills depend on the chip, but count only in default rows. The others need only compile, which one
# chip for each compiler shows.
foreach(family navi10 navi21)
  rig_test(hardware.amd.vulkan.${family} ENVIRONMENT ${on_radv} COMMAND amd_vulkan ${family} default:*)
endforeach()
# GEMM and convolution, whose tiles come nearest to spilling.
rig_test(hardware.amd.vulkan.gfx1100 ENVIRONMENT ${on_radv} COMMAND amd_vulkan gfx1100 default:[cg]*)
rig_test(hardware.amd.vulkan.every_row ENVIRONMENT ${on_radv} COMMAND amd_vulkan gfx1100)
rig_test(hardware.amd.vulkan.sees_spills ENVIRONMENT ${on_radv}
         COMMAND ${must_fail} "a default row spills" $<TARGET_FILE:amd_vulkan> navi21 oversized)

set(PORTKERN_ROCM_DEVICE_LIBRARIES /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/amdgcn/bitcode CACHE PATH
    "The bitcode of rocm-device-libs, for the tests")
add_executable(amd_opencl amd_opencl.c)
target_compile_definitions(amd_opencl PRIVATE
                           ROCM_DEVICE_LIBRARIES="${PORTKERN_ROCM_DEVICE_LIBRARIES}")
target_link_libraries(amd_opencl PRIVATE hardware_support)
rig_test(hardware.amd.opencl.gfx1010 COMMAND amd_opencl gfx1010 default:*)
rig_test(hardware.amd.opencl.gfx1030 COMMAND amd_opencl gfx1030 default:[cg]*)
rig_test(hardware.amd.opencl.every_row COMMAND amd_opencl gfx1030)
rig_test(hardware.amd.opencl.sees_spills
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

thorough(hardware.amd.vulkan.navi10 hardware.amd.vulkan.every_row hardware.amd.opencl.gfx1010
         hardware.amd.vulkan.navi21 hardware.amd.opencl.every_row hardware.amd.opencl.sees_spills
         hardware.subgroup4.small_tiles hardware.subgroup16.small_tiles)

# ---- The latency program runs, and its bare launches give the right result. ----
rig_test(latency ENVIRONMENT ${synchronisation}
         COMMAND portkern-latency --backend vulkan,opencl --samples 1 --calls 100)
