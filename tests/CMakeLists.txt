# Every route that needs no GPU must be there: a missing driver fails its tests.
if(NOT have_vulkan OR NOT have_opencl)
  message(FATAL_ERROR "The tests need the Vulkan and OpenCL backends: run tools/test")
endif()
if(PORTKERN_CUDA AND NOT have_cuda)
  message(FATAL_ERROR "The tests of CUDA need nvcc: run tools/test, or set PORTKERN_CUDA=OFF")
endif()
if(CMAKE_CROSSCOMPILING)
  set(cmocka ${PROJECT_SOURCE_DIR}/.deps/cmocka)
  foreign_library(cmocka ${cmocka}/src/cmocka.c ${cmocka}/include)
  target_compile_definitions(portkern_cmocka PRIVATE HAVE_SIGNAL_H HAVE_INTTYPES_H HAVE_MALLOC_H
                             HAVE_STRINGS_H HAVE_SNPRINTF HAVE_VSNPRINTF)
else()
  require_library(cmocka cmocka.h "libcmocka-dev for its tests: run tools/test")
endif()

add_library(test_support STATIC support.c tensor_request.c)
target_link_libraries(test_support PUBLIC portkern_bench portkern_cmocka)
# These need no driver, and run on every platform.
set(portable_programs os arguments gemm conv tensor tensor_arguments hash ethash lifetimes overlap
    float_mode pool supports weights project attention recording bundle thread_pool)
set(programs ${portable_programs})
if(NOT CMAKE_CROSSCOMPILING)
  list(APPEND programs accuracy winograd faults false_alarms product_check table calibration settings gaps reclaim
       vulkan_memory vulkan_queues harness cpu cpu_threads pairs)
endif()
foreach(program IN LISTS programs)
  add_executable(test_${program} test_${program}.c)
  target_link_libraries(test_${program} PRIVATE test_support)
endforeach()
add_own_bundle(test_bundle bundles/trial.json)

# The test programs hold the library, so they look for its helper beside themselves.
file(CREATE_LINK ../portkern-helper ${CMAKE_CURRENT_BINARY_DIR}/portkern-helper SYMBOLIC)
add_dependencies(test_support portkern-helper)

if(PORTKERN_SANITIZE)
  add_library(keep_loaded OBJECT keep_loaded.c)
  set_target_properties(keep_loaded PROPERTIES C_VISIBILITY_PRESET default)
  foreach(program portbench test_arguments test_gemm test_conv test_hash test_lifetimes test_faults
                  test_ethash test_false_alarms test_tensor test_tensor_arguments test_overlap
                  test_accuracy test_float_mode test_gaps test_reclaim test_pool test_supports
                  test_vulkan_memory test_vulkan_queues test_weights test_project test_attention test_recording test_bundle)
    target_sources(${program} PRIVATE $<TARGET_OBJECTS:keep_loaded>)
  endforeach()
endif()

file(GLOB lavapipe /usr/share/vulkan/icd.d/lvp_icd*.json)
list(JOIN lavapipe ":" lavapipe)
# By default PoCL compiles each kernel twice, and spends most of that time on vectorising it.
set(quick_pocl POCL_WORK_GROUP_SPECIALIZATION=0 POCL_WORK_GROUP_METHOD=loops)
# The leak check of GCC 12 now and then misreads a driver's thread-local storage, and crashes.
set(leak_options print_suppressions=0:intercept_tls_get_addr=0)
set(rig VK_DRIVER_FILES=${lavapipe} VK_ICD_FILENAMES=${lavapipe} OCL_ICD_VENDORS=pocl.icd
    ${quick_pocl} PORTKERN_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache
    LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/lsan.supp:${leak_options})
# The helper would keep what the layers say to itself.
set(synchronisation PORTKERN_ISOLATE=off VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
    VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)
set(overruns PORTKERN_ISOLATE=off VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
    VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_GPU_ASSISTED_EXT)
set(no_repeats PORTKERN_QUIRKS=${CMAKE_CURRENT_SOURCE_DIR}/repeats.ini)
set(few_hashes PORTKERN_QUIRKS=${CMAKE_CURRENT_SOURCE_DIR}/few_hashes.ini)

# Debian's lavapipe and layer know no cooperative matrices; tools/test installs these.
set(PORTKERN_NEW_LAVAPIPE ${PROJECT_SOURCE_DIR}/.deps/lavapipe CACHE PATH
    "The prefix of lavapipe 26 and a validation layer as new, for the tests")
set(new_manifest ${PORTKERN_NEW_LAVAPIPE}/share/vulkan/icd.d/lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json)
set(new_lavapipe PORTKERN_ISOLATE=off VK_DRIVER_FILES=${new_manifest} VK_ICD_FILENAMES=${new_manifest}
    VK_LAYER_PATH=${PORTKERN_NEW_LAVAPIPE}/share/vulkan/explicit_layer.d
    LD_LIBRARY_PATH=${PORTKERN_NEW_LAVAPIPE}/lib VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
    VK_LAYER_VALIDATE_SYNC=1 VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC=1
    PORTKERN_CACHE=${CMAKE_CURRENT_BINARY_DIR}/new-lavapipe)

# The layers and Oclgrind report in words and leave the exit status alone. A row that fails its
# known-answer test is replaced by the next, with a warning.
set(complaints "VUID-|SYNC-HAZARD|Validation (Error|Warning)|OCLGRIND FATAL|Oclgrind - "
               "Invalid (read|write)|data race|[Uu]ninitialized|divergence|will not use")

# rig_test(NAME [ENVIRONMENT a=b...] COMMAND ...)
function(rig_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "ENVIRONMENT;COMMAND")
  add_test(NAME ${name} COMMAND ${arg_COMMAND})
  if(NOT "pytest" IN_LIST arg_COMMAND)
    # Huge pages save the drivers' compilers time. Some of the Python tests limit or measure memory.
    list(APPEND arg_ENVIRONMENT GLIBC_TUNABLES=glibc.malloc.hugetlb=1)
  endif()
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${rig};${arg_ENVIRONMENT}" TIMEOUT 900
                       FAIL_REGULAR_EXPRESSION "${complaints}")
endfunction()

# For tests that depend neither on CUDA nor on how the host's code is optimised. The build with
# sanitizers runs the very same cases, so tools/test leaves them out of the plain one.
function(sanitizers_suffice) # NAMES...
  set_tests_properties(${ARGN} PROPERTIES LABELS sanitizers_suffice)
endfunction()

# For tests that repeat others on more variants, chips or builds. Only `tools/test --thorough` runs them.
function(thorough) # NAMES...
  set_tests_properties(${ARGN} PROPERTIES LABELS thorough)
endfunction()

# For tests that start so many processes that sanitizers would double their time.
function(thorough_with_sanitizers) # NAMES...
  if(PORTKERN_SANITIZE)
    thorough(${ARGN})
  endif()
endfunction()

# Without the helper, a kernel is compiled and tested once and not twice.
set(check $<TARGET_FILE:portbench> check --no-helper)
set(pytest /usr/bin/python3 -m pytest -q -p no:cacheprovider)
set(program PORTBENCH=$<TARGET_FILE:portbench>)
# What a compiler needs to give a program its own volk, cJSON and xxHash, with a bar between words.
string(JOIN | own_copies ${CMAKE_CURRENT_SOURCE_DIR}/packaging/own_copies.c
       ${PORTKERN_VOLK_INCLUDE}/volk.c ${PORTKERN_CJSON_SOURCE}/cJSON.c ${generated}/xxhash.c
       -I${generated}/include -I${PORTKERN_VULKAN_INCLUDE} -I${PORTKERN_VOLK_INCLUDE}
       -I${PORTKERN_XXHASH_INCLUDE})

if(CMAKE_CROSSCOMPILING)
  add_subdirectory(platforms)
  return()
endif()

# The slowest come first, so that they do not run alone at the end.
if(NOT PORTKERN_SANITIZE)
  add_subdirectory(oclgrind)

  # PoCL takes up to 20 s to compile a large tile, so it gets the small ones.
  rig_test(check.opencl.small_tile COMMAND ${check} --backend opencl --variant gemm*x32x16*.nt)
  rig_test(check.opencl.dot_f16 COMMAND ${check} --backend opencl --variant gemm.f16.dot.64*)
  rig_test(check.opencl.small_tiles COMMAND ${check} --backend opencl --variant *x32x16*)
  rig_test(check.opencl.skinny COMMAND ${check} --backend opencl --variant gemm.f32*.skinny-1)
  set(rusticl OCL_ICD_VENDORS=rusticl.icd RUSTICL_ENABLE=llvmpipe)
  rig_test(check.opencl.rusticl ENVIRONMENT ${rusticl}
           COMMAND ${check} --backend opencl --variant hash.blake3.*)
  rig_test(check.opencl.rusticl.table ENVIRONMENT ${rusticl} ${few_hashes}
           COMMAND ${check} --backend opencl)
  rig_test(check.vulkan.all_variants ENVIRONMENT ${synchronisation} ${no_repeats}
           COMMAND ${check} --backend vulkan --variant *)
  rig_test(winograd ENVIRONMENT PORTKERN_BACKEND=vulkan COMMAND test_winograd)
  rig_test(check.vulkan.overruns ENVIRONMENT ${overruns}
           COMMAND ${check} --backend vulkan --variant [cg]*baseline)
  rig_test(check.vulkan.every_variant ENVIRONMENT ${synchronisation}
           COMMAND ${check} --backend vulkan --variant *)
  rig_test(check.vulkan.hash_overruns ENVIRONMENT ${overruns}
           COMMAND ${check} --backend vulkan --variant [eh]*baseline)
  thorough(check.opencl.small_tiles check.opencl.rusticl.table check.opencl.skinny
           check.vulkan.every_variant check.vulkan.overruns check.vulkan.hash_overruns)
  # A pattern that matches no variant is an error, so this fails without the new lavapipe or glslang.
  rig_test(check.vulkan.matrices ENVIRONMENT ${new_lavapipe}
           COMMAND ${check} --backend vulkan --variant *.f16.khr.32x32[x-][16]*)
  rig_test(check.vulkan.matrices.plain_b ENVIRONMENT ${new_lavapipe}
           COMMAND ${check} --backend vulkan --variant gemm.f16.khr.32x64*.nn)
  rig_test(pairs ENVIRONMENT ${new_lavapipe} PORTKERN_BACKEND=vulkan COMMAND test_pairs
           gemm.f32.pairs.khr.128x64x64-32x64 conv.f32.winograd5.pairs.khr.128x64x64-32x64)
  rig_test(check.vulkan.pairs ENVIRONMENT ${new_lavapipe}
           COMMAND ${check} --backend vulkan --variant gemm.f32.pairs.khr.128x64*)
  rig_test(check.vulkan.winograd_in_pairs ENVIRONMENT ${new_lavapipe}
           COMMAND ${check} --backend vulkan --variant conv.f32.winograd5.pairs.khr.128x64*)
  rig_test(check.vulkan.matrix_attention ENVIRONMENT ${new_lavapipe}
           COMMAND ${check} --backend vulkan --variant attention.f16.khr.32-*)
  # The loader passes over a layer that is not installed, and the tests above would check nothing.
  rig_test(vulkan.layer_is_loaded ENVIRONMENT ${synchronisation} VK_LOADER_DEBUG=layer
           COMMAND $<TARGET_FILE:portbench> explain --backend vulkan)
  rig_test(vulkan.new_layer_is_loaded ENVIRONMENT ${new_lavapipe} VK_LOADER_DEBUG=layer
           COMMAND $<TARGET_FILE:portbench> explain --backend vulkan)
  set_tests_properties(vulkan.layer_is_loaded vulkan.new_layer_is_loaded PROPERTIES
                       PASS_REGULAR_EXPRESSION "Insert instance layer .?VK_LAYER_KHRONOS_validation")
  rig_test(portbench.run ENVIRONMENT ${program}
           COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_run.py -k "not clblast")
  # PoCL takes most of a minute to compile CLBlast's kernels.
  rig_test(portbench.clblast ENVIRONMENT ${program}
           COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_run.py -k clblast)
  thorough(portbench.clblast)
  rig_test(portbench.soak ENVIRONMENT ${program}
           COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_soak.py)
  rig_test(linking ENVIRONMENT ${program} CC=${CMAKE_C_COMPILER}
           COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_linking.py)
else()
  rig_test(check.cpu.quick COMMAND ${check} --backend cpu --quick)
  rig_test(check.opencl.quick COMMAND $<TARGET_FILE:portbench> check --backend opencl --quick)
  rig_test(check.vulkan.small_tiles COMMAND ${check} --backend vulkan --variant *x32x16*)
endif()

foreach(backend vulkan opencl cpu)
  set(environment PORTKERN_BACKEND=${backend})
  if(backend STREQUAL vulkan AND NOT PORTKERN_SANITIZE)
    list(APPEND environment ${synchronisation})
  endif()
  # The host's part of a hash is the same on both, and lavapipe compiles afresh in each process.
  set(with_all_hashes ON)
  set(fewer "")
  if(backend STREQUAL vulkan AND PORTKERN_SANITIZE)
    set(with_all_hashes OFF)
    set(fewer ${few_hashes})
  endif()
  rig_test(check.${backend} ENVIRONMENT ${environment} ${fewer}
           COMMAND $<TARGET_FILE:portbench> check)
  rig_test(arguments.${backend} ENVIRONMENT ${environment} COMMAND test_arguments)
  rig_test(gemm.${backend} ENVIRONMENT ${environment} COMMAND test_gemm)
  rig_test(conv.${backend} ENVIRONMENT ${environment} COMMAND test_conv)
  rig_test(tensor.${backend} ENVIRONMENT ${environment} COMMAND test_tensor)
  rig_test(tensor_arguments.${backend} ENVIRONMENT ${environment} COMMAND test_tensor_arguments)
  # Python cannot load a library that was built with sanitizers.
  if(NOT PORTKERN_SANITIZE)
    rig_test(digests.${backend}
             ENVIRONMENT PORTKERN_BACKEND=${backend} LIBPORTKERN=$<TARGET_FILE:portkern>
             COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_digests.py)
    rig_test(gguf.${backend}
             ENVIRONMENT PORTKERN_BACKEND=${backend} LIBPORTKERN=$<TARGET_FILE:portkern>
                         PYTHONPATH=${PROJECT_SOURCE_DIR}/.deps/gguf
             COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_gguf.py)
  endif()
  if(with_all_hashes)
    rig_test(hash.${backend} ENVIRONMENT ${environment} COMMAND test_hash)
    rig_test(ethash.${backend} ENVIRONMENT ${environment} COMMAND test_ethash)
  endif()
  foreach(name accuracy lifetimes overlap gaps float_mode pool supports weights attention
               recording bundle)
    rig_test(${name}.${backend} ENVIRONMENT ${environment} COMMAND test_${name})
  endforeach()
  if(NOT backend STREQUAL cpu)
    rig_test(reclaim.${backend} ENVIRONMENT ${environment} COMMAND test_reclaim)
    rig_test(faults.${backend} ENVIRONMENT ${environment} COMMAND test_faults)
  endif()
  # The checks are the same code on every route, so one shows them to the sanitizers.
  if(backend STREQUAL opencl OR (backend STREQUAL vulkan AND NOT PORTKERN_SANITIZE))
    rig_test(false_alarms.${backend} ENVIRONMENT PORTKERN_BACKEND=${backend} COMMAND test_false_alarms)
  endif()
endforeach()
foreach(name arguments gemm conv tensor tensor_arguments hash lifetimes overlap gaps reclaim faults
             pool supports weights attention recording bundle)
  sanitizers_suffice(${name}.opencl)
endforeach()
rig_test(ethash.chain COMMAND test_ethash chain)
rig_test(ethash.faults ENVIRONMENT PORTKERN_BACKEND=vulkan COMMAND test_ethash faults)
# ThreadSanitizer runs this one too, since it cannot see into a real driver.
rig_test(reclaim.fake_card COMMAND test_reclaim
         ENVIRONMENT OCL_ICD_VENDORS=${PROJECT_BINARY_DIR}/tests/drivers/opencl PORTKERN_BACKEND=opencl
                     PORTKERN_DISABLE=calibration)
set(fake_manifest ${PROJECT_BINARY_DIR}/tests/drivers/vulkan/fake.json)
set(on_fake_vulkan VK_DRIVER_FILES=${fake_manifest} VK_ICD_FILENAMES=${fake_manifest} NODEVICE_SELECT=1
    PORTKERN_BACKEND=vulkan PORTKERN_DISABLE=tuned)
rig_test(vulkan_memory.discrete ENVIRONMENT ${on_fake_vulkan} FAKE_VULKAN=allocations=32
         COMMAND test_vulkan_memory discrete)
rig_test(vulkan_memory.shared ENVIRONMENT ${on_fake_vulkan} FAKE_VULKAN=shared_memory=1G PORTKERN_ISOLATE=off
         COMMAND test_vulkan_memory shared)
set(two_queues ${on_fake_vulkan} "FAKE_VULKAN=queues=8\;fault=slow\;above=2000\;us=150")
if(NOT PORTKERN_SANITIZE) # the layer leaks its notes on semaphores
  set(two_queues_layer ${synchronisation})
endif()
rig_test(vulkan_queues ENVIRONMENT ${two_queues} ${two_queues_layer} COMMAND test_vulkan_queues)
sanitizers_suffice(vulkan_memory.discrete vulkan_memory.shared)
# The tuned rows, which software drivers do not choose.
rig_test(accuracy.fake_card COMMAND test_accuracy
         ENVIRONMENT OCL_ICD_VENDORS=${PROJECT_BINARY_DIR}/tests/drivers/opencl PORTKERN_BACKEND=opencl
                     PORTKERN_DISABLE=matrix,f16,calibration)
rig_test(overlap.search COMMAND test_overlap search)
foreach(name os cpu cpu_threads thread_pool product_check)
  rig_test(${name} COMMAND test_${name})
endforeach()
rig_test(harness ENVIRONMENT PORTKERN_BACKEND=cpu COMMAND test_harness)
rig_test(project ENVIRONMENT PORTKERN_BACKEND=cpu COMMAND test_project)
rig_test(table COMMAND test_table)
rig_test(calibration COMMAND test_calibration)
rig_test(settings COMMAND test_settings)
foreach(part selection hash_command html compare cards ranks check shapes)
  rig_test(portbench.${part} ENVIRONMENT ${program}
           COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_${part}.py)
endforeach()
# These are about files, and lavapipe would compile afresh for each.
foreach(part files onnx)
  set(command ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_${part}.py)
  rig_test(portbench.${part} ENVIRONMENT ${program} COMMAND ${command} -k "not vulkan")
  rig_test(portbench.${part}.vulkan ENVIRONMENT ${program} COMMAND ${command} -k vulkan)
  thorough(portbench.${part}.vulkan)
endforeach()
sanitizers_suffice(portbench.selection portbench.compare)
thorough_with_sanitizers(portbench.files portbench.onnx portbench.html portbench.ranks
                         portbench.hash_command)

include(examples.cmake)
add_subdirectory(katago)

foreach(part knowledge hardware drivers survival diagnosis packaging interop ggml bundles)
  add_subdirectory(${part})
endforeach()
add_dependencies(test_reclaim fake_opencl)
if(NOT PORTKERN_SANITIZE)
  add_subdirectory(abi)
  add_subdirectory(manual)
endif()

if(PORTKERN_SANITIZE)
  thorough(check.vulkan check.vulkan.small_tiles faults.vulkan ethash.faults ethash.chain
           ethash.opencl false_alarms.opencl check.cpu portbench.cards tensor.vulkan conv.vulkan
           check.opencl ethash.cpu accuracy.vulkan accuracy.fake_card accuracy.opencl accuracy.cpu
           overlap.vulkan gaps.vulkan float_mode.vulkan reclaim.vulkan lifetimes.vulkan
           portbench.check portbench.shapes weights.vulkan attention.vulkan recording.vulkan
           gemm.vulkan arguments.vulkan check.opencl.quick)
else()
  thorough(false_alarms.vulkan faults.vulkan digests.vulkan check.vulkan.matrix_attention)
endif()
