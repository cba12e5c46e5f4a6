# The OpenCL kernels under Oclgrind, which simulates them. Its binaries keep the options that they
# were built with, so each set of options has its own cache.
set(caches PORTKERN_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache)
set(suite ${check} --backend opencl --device Oclgrind --quick)
# Of rows: those of GEMM, convolution and the hashes, and of all other operations but Ethash.
set(gemm_rows g*)
set(conv_rows c*)
set(hash_rows h*)
set(other_rows [!cegh]*)

# ---- Races, overruns and misuse of the API ----
set(oclgrind oclgrind --num-threads 1 --data-races --check-api)
# After each launch, Oclgrind clears a record of every byte of every buffer, and most of those bytes
# would be pinned staging memory. Inlining mostly takes longer than it saves.
set(options "-debug-info-kind=line-tables-only -Dalways_inline=noinline")
foreach(part conv gemm hash other)
  rig_test(oclgrind.${part} ENVIRONMENT ${caches}-${part} ${no_repeats} PORTKERN_DISABLE=pinned
           COMMAND ${oclgrind} --build-options "${options}" ${suite} --variant ${${part}_rows})
endforeach()
rig_test(oclgrind.every_variant
         ENVIRONMENT ${caches}-all PORTKERN_QUIRKS=${CMAKE_CURRENT_SOURCE_DIR}/no_sort.ini
         COMMAND ${oclgrind} --build-options "${options}" ${suite} --variant *)
# This one does inline. Winograd then has a switch on four bits, of which Oclgrind 21.10 compares the
# whole byte.
rig_test(oclgrind.table ENVIRONMENT ${caches} ${few_hashes} PORTKERN_DISABLE=winograd
         COMMAND ${oclgrind} ${suite})
set_tests_properties(oclgrind.every_variant PROPERTIES TIMEOUT 7200)
# Convolution's tiles share their loops and barriers with GEMM's.
thorough(oclgrind.every_variant oclgrind.table oclgrind.conv)

# ---- Uninitialised values. test_reports.py shows why the check needs each of these measures. ----
find_library(PORTKERN_OCLGRIND oclgrind-rt PATH_SUFFIXES oclgrind REQUIRED)
add_library(exact_writes MODULE exact_writes.c)
add_executable(small_programs small_programs.c)
foreach(target exact_writes small_programs)
  target_include_directories(${target} SYSTEM PRIVATE ${PORTKERN_OPENCL_INCLUDE})
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE CL_TARGET_OPENCL_VERSION=120)
  target_link_libraries(${target} PRIVATE ${PORTKERN_OCLGRIND} ${CMAKE_DL_LIBS})
endforeach()
set_target_properties(exact_writes PROPERTIES C_VISIBILITY_PRESET default)
add_test(NAME oclgrind.reports COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_reports.py)
# Oclgrind's library calls itself libOpenCL.so, so only preloading keeps the real loader away.
set(exact $<TARGET_FILE:exact_writes>:${PORTKERN_OCLGRIND})
set_tests_properties(oclgrind.reports PROPERTIES ENVIRONMENT
    "SMALL_PROGRAMS=$<TARGET_FILE:small_programs>;PLAIN=${PORTKERN_OCLGRIND};EXACT=${exact}")

function(uninitialised name rows) # [ENVIRONMENT a=b...] [EXCUSES kernel:words...]
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "ENVIRONMENT;EXCUSES")
  rig_test(oclgrind.uninitialised.${name} ENVIRONMENT ${caches}-plain ${arg_ENVIRONMENT}
           COMMAND /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/uninitialised.py ${arg_EXCUSES}
                   -- env LD_PRELOAD=${exact} ${suite} --variant ${rows})
  set_tests_properties(oclgrind.uninitialised.${name} PROPERTIES TIMEOUT 7200)
endfunction()

# Rows in scratch memory are padded to whole vectors, and nothing writes the padding. These kernels
# work on whole vectors, each element by itself, and store only the elements that count. Oclgrind
# objects as soon as such an element meets a condition, a built-in function or local memory. It would
# still report one that reached global memory.
set(padding finish:convert_int4 conv_finish:Controlflow)
uninitialised(baselines [cg]*baseline EXCUSES ${padding})
uninitialised(gemm ${gemm_rows} ENVIRONMENT ${no_repeats} EXCUSES ${padding})
uninitialised(conv ${conv_rows} ENVIRONMENT ${no_repeats}
              EXCUSES ${padding} "gemm_tiled:written to local memory")
uninitialised(other ${other_rows} ENVIRONMENT ${no_repeats})
uninitialised(ethash e*baseline)
# A hash loads the whole word or vector in which a message ends, and masks off what lies beyond.
# Oclgrind does not follow a mask, so for these it checks vectors and not bytes.
uninitialised(hash ${hash_rows} ENVIRONMENT ${no_repeats} WHOLE_VECTORS=1)
# Unoptimised, these take minutes.
foreach(part conv gemm other hash ethash)
  thorough(oclgrind.uninitialised.${part})
endforeach()
