# xxHash, cJSON and zstd are compiled from their sources, which serve every target, and become a hidden
# part of the library. Defines portkern_xxhash, portkern_cjson and portkern_zstd, and writes the notices
# that go with them.

set(bundled_libraries "")
set(unbundled_libraries "") # the system's, for want of their sources
set(notices "portkern holds code of these projects.\n")

# Takes the comment around the licence's words.
function(add_notice project file)
  file(READ ${file} text)
  string(REGEX MATCH "Permission is hereby granted|Redistribution and use" words "${text}")
  string(FIND "${text}" "${words}" middle)
  string(SUBSTRING "${text}" 0 ${middle} before)
  string(FIND "${before}" "/*" start REVERSE)
  string(SUBSTRING "${text}" ${start} -1 text)
  string(FIND "${text}" "*/" length)
  string(SUBSTRING "${text}" 0 ${length} text)
  set(notices "${notices}\n${project}\n${text}*/\n" PARENT_SCOPE)
endfunction()

# Another project's code is spared our warnings, sanitizers and lint.
function(foreign_library name source include)
  add_library(portkern_${name} STATIC ${source})
  target_include_directories(portkern_${name} SYSTEM PUBLIC ${include})
  target_compile_options(portkern_${name} PRIVATE -w -fno-sanitize=all)
  set_target_properties(portkern_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF
                        ARCHIVE_OUTPUT_DIRECTORY ${generated})
endfunction()

# Its header holds all of its code.
find_headers(PORTKERN_XXHASH_INCLUDE xxhash.h)
if(NOT PORTKERN_XXHASH_INCLUDE)
  message(FATAL_ERROR "portkern needs libxxhash-dev: install it, or run tools/setup")
endif()
isolate_headers(PORTKERN_XXHASH_INCLUDE xxhash.h)
file(CONFIGURE OUTPUT ${generated}/xxhash.c CONTENT
     "#define XXH_STATIC_LINKING_ONLY\n#define XXH_IMPLEMENTATION\n#include <xxhash.h>\n")
foreign_library(xxhash ${generated}/xxhash.c ${PORTKERN_XXHASH_INCLUDE})
# It is the CPU backend's hash, and gcc cannot compile it at -Og.
target_compile_options(portkern_xxhash PRIVATE -O3)
list(APPEND bundled_libraries portkern_xxhash)
add_notice(xxHash ${PORTKERN_XXHASH_INCLUDE}/xxhash.h)

find_path(PORTKERN_CJSON_SOURCE cJSON.c PATHS ${PROJECT_SOURCE_DIR}/.deps/cjson
          NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH DOC "The folder with cJSON.c and cJSON.h")
if(PORTKERN_CJSON_SOURCE)
  configure_file(${PORTKERN_CJSON_SOURCE}/cJSON.h ${generated}/include/cjson/cJSON.h COPYONLY)
  foreign_library(cjson ${PORTKERN_CJSON_SOURCE}/cJSON.c ${generated}/include)
  target_compile_definitions(portkern_cjson PRIVATE ENABLE_LOCALES PUBLIC CJSON_HIDE_SYMBOLS)
  list(APPEND bundled_libraries portkern_cjson)
  add_notice(cJSON ${PORTKERN_CJSON_SOURCE}/cJSON.h)
else()
  require_library(cjson cjson/cJSON.h
                  "libcjson-dev, or cJSON's source: set PORTKERN_CJSON_SOURCE, or run tools/sources")
  list(APPEND unbundled_libraries cjson)
endif()

# Only the decompressor. CMake does the compressing.
find_path(PORTKERN_ZSTD_SOURCE lib/zstd.h PATHS ${PROJECT_SOURCE_DIR}/.deps/libzstd
          NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH DOC "The folder of zstd's source, with lib/zstd.h")
if(PORTKERN_ZSTD_SOURCE)
  file(GLOB zstd_decompressor ${PORTKERN_ZSTD_SOURCE}/*/single_file_libs/zstddeclib-in.c)
  foreign_library(zstd "${zstd_decompressor}" ${PORTKERN_ZSTD_SOURCE}/lib)
  # Hidden, and with one of each of its loops.
  target_compile_definitions(portkern_zstd PRIVATE ZSTDLIB_VISIBILITY= ZSTDERRORLIB_VISIBILITY=
                             DYNAMIC_BMI2=0 HUF_FORCE_DECOMPRESS_X1 ZSTD_FORCE_DECOMPRESS_SEQUENCES_SHORT)
  list(APPEND bundled_libraries portkern_zstd)
  file(READ ${PORTKERN_ZSTD_SOURCE}/LICENSE zstd_licence)
  string(APPEND notices "\nzstd\n/*\n${zstd_licence}*/\n")
else()
  require_library(zstd zstd.h
                  "libzstd-dev, or zstd's source: set PORTKERN_ZSTD_SOURCE, or run tools/sources")
  list(APPEND unbundled_libraries zstd)
endif()

# Only its assembly for x86-64, which is about a quarter faster than what a compiler makes of ours.
find_path(PORTKERN_BLAKE3_SOURCE c/blake3_avx2_x86-64_unix.S PATHS ${PROJECT_SOURCE_DIR}/.deps/blake3
          NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH DOC "The folder of BLAKE3's source, with c/blake3.h")
if(PORTKERN_BLAKE3_SOURCE)
  string(APPEND notices "\nBLAKE3\n/*\nReleased into the public domain with CC0 1.0.\n*/\n")
endif()

foreach(name IN LISTS unbundled_libraries)
  message(STATUS "portkern: the system's lib${name} is linked, so the static library will call a program's own: run tools/sources and build again to compile it in")
endforeach()

if(have_vulkan)
  add_notice(volk ${PORTKERN_VOLK_INCLUDE}/volk.h)
endif()
file(WRITE ${PROJECT_BINARY_DIR}/third-party-notices.txt "${notices}")
