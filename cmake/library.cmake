# portkern and portkern_static show only pk_ symbols. portkern_internal is the same code with
# nothing hidden, for portbench and the tests.

set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS ${src}/*.c)
foreach(backend vulkan cuda opencl)
  if(NOT have_${backend})
    list(FILTER library_sources EXCLUDE REGEX "/src/backend/${backend}/[^/]*$")
  endif()
endforeach()
if(WIN32)
  set(other_platform posix)
  set(blake3_convention windows_gnu)
else()
  set(other_platform windows)
  set(blake3_convention unix)
  set(system_libraries m dl pthread)
endif()
list(FILTER library_sources EXCLUDE REGEX "/src/os/${other_platform}/[^/]*$")
set(static_needs ${unbundled_libraries} ${system_libraries})
set(foreign_libraries portkern_xxhash portkern_cjson portkern_zstd)

file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${src}/*.h ${src}/*.def)
set(ingredients ${library_sources} ${headers} ${embedded_sources} ${code_sources}
    ${generated}/build_config.h)
list(JOIN ingredients "|" joined)
add_custom_command(
  OUTPUT ${generated}/build_id.c
  COMMAND ${CMAKE_COMMAND} -DFILES=${joined} -DTARGET=${CMAKE_SYSTEM_PROCESSOR}-${CMAKE_SIZEOF_VOID_P}
          -DOUTPUT=${generated}/build_id.c -P ${CMAKE_CURRENT_LIST_DIR}/build_id.cmake
  DEPENDS ${ingredients} ${CMAKE_CURRENT_LIST_DIR}/build_id.cmake
  VERBATIM)

file(GLOB level_sources ${src}/cpu/kernels/*.c)
list(REMOVE_ITEM library_sources ${level_sources})

add_custom_target(portkern_kernels DEPENDS ${embedded_sources} ${code_sources})
add_library(portkern_objects OBJECT ${library_sources} ${embedded_sources} ${generated}/build_id.c)
# Ninja knows each file's needs. With make, two targets would compile the kernels at once.
function(after_the_kernels target)
  if(NOT CMAKE_GENERATOR MATCHES Ninja)
    add_dependencies(${target} portkern_kernels)
  endif()
endfunction()
after_the_kernels(portkern_objects)
target_include_directories(portkern_objects PRIVATE ${src} ${src}/include ${generated})
target_compile_definitions(portkern_objects PRIVATE _GNU_SOURCE)
target_link_libraries(portkern_objects PRIVATE ${foreign_libraries})

# The kernels' code is compiled twice: with its bytes, and as bare lists for without_kernels().
if(code_sources)
  foreach(target portkern_code portkern_code_lists)
    add_library(${target} OBJECT ${code_sources})
    target_include_directories(${target} PRIVATE ${src} ${src}/include)
    after_the_kernels(${target})
  endforeach()
  target_compile_definitions(portkern_code_lists PRIVATE CODE_WITHOUT_BYTES)
  set(code_objects $<TARGET_OBJECTS:portkern_code>)
endif()
set(library_objects $<TARGET_OBJECTS:portkern_objects> ${code_objects})

# The CPU's kernels are compiled once for each level that src/cpu/cpu.c can choose.
function(add_cpu_level level) # COMPILER_FLAGS...
  string(TOUPPER ${level} upper)
  add_library(portkern_${level} OBJECT ${level_sources})
  target_include_directories(portkern_${level} PRIVATE ${src} ${src}/include)
  target_compile_definitions(portkern_${level} PRIVATE _GNU_SOURCE LEVEL=${level} LEVEL_${upper})
  target_link_libraries(portkern_${level} PRIVATE portkern_xxhash)
  # These allow fused multiply-adds, and vectors for loops with a choice in them. Traps are off in a call.
  target_compile_options(portkern_${level} PRIVATE ${ARGN} -ffp-contract=fast -fno-trapping-math -fopenmp-simd
                         $<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)
  set(library_objects ${library_objects} $<TARGET_OBJECTS:portkern_${level}> PARENT_SCOPE)
endfunction()
add_cpu_level(baseline)
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" PORTKERN_FOR_X86_64)
check_symbol_exists(__aarch64__ "" PORTKERN_FOR_AARCH64)
if(PORTKERN_FOR_X86_64)
  add_cpu_level(avx2 -mavx2 -mfma -mf16c)
  add_cpu_level(avx512 -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mfma -mf16c)
  if(PORTKERN_BLAKE3_SOURCE)
    enable_language(ASM)
    foreach(level avx2 avx512)
      target_sources(portkern_${level} PRIVATE
                     ${PORTKERN_BLAKE3_SOURCE}/c/blake3_${level}_x86-64_${blake3_convention}.S)
      target_compile_definitions(portkern_${level} PRIVATE BLAKE3_HASH_MANY=blake3_hash_many_${level})
    endforeach()
  endif()
elseif(PORTKERN_FOR_AARCH64)
  add_cpu_level(neon)
endif()

# For a target that links portkern_internal. With the lists at hand, the linker leaves the bytes in
# the archive. src/backend/code.h says where they come from then.
function(without_kernels target)
  if(TARGET portkern_code_lists)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:portkern_code_lists>)
  endif()
endfunction()

set(library_folder ../lib)
if(PORTKERN_INSTALL)
  include(GNUInstallDirs)
  file(RELATIVE_PATH library_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
endif()
set(library_file $<TARGET_SONAME_FILE_NAME:portkern>)
if(WIN32)
  set(library_file $<TARGET_FILE_NAME:portkern>)
endif()
set_property(SOURCE ${src}/backend/code.c PROPERTY COMPILE_DEFINITIONS LIBRARY_FILE="${library_file}"
             LIBRARY_FOLDER_FROM_PROGRAMS="${library_folder}")

if(have_vulkan)
  target_sources(portkern_objects PRIVATE ${PORTKERN_VOLK_INCLUDE}/volk.c)
  set_source_files_properties(${PORTKERN_VOLK_INCLUDE}/volk.c PROPERTIES COMPILE_OPTIONS -w)
  target_include_directories(portkern_objects SYSTEM PRIVATE ${PORTKERN_VULKAN_INCLUDE}
                             ${PORTKERN_VOLK_INCLUDE})
endif()
if(have_opencl)
  target_include_directories(portkern_objects SYSTEM PRIVATE ${PORTKERN_OPENCL_INCLUDE})
endif()
if(have_cuda)
  target_include_directories(portkern_objects SYSTEM PRIVATE ${PORTKERN_CUDA_INCLUDE})
endif()

# On Linux the libraries hold a copy of the helper, for programs that are shipped without the file.
file(CONFIGURE OUTPUT ${generated}/no_helper.c CONTENT
     "#include \"base/embedded.h\"\nconst struct embedded embedded_helper[1] = {{0}};\n")
set(helper_source ${generated}/no_helper.c)
if(NOT WIN32)
  set(helper_source ${generated}/embedded_helper.c)
  add_custom_command(
    OUTPUT ${helper_source}
    COMMAND ${CMAKE_STRIP} -o ${generated}/program $<TARGET_FILE:portkern-helper>
    COMMAND ${CMAKE_COMMAND} -DSYMBOL=embedded_helper -DFILES=${generated}/program
            -DOUTPUT=${helper_source} -P ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
    DEPENDS portkern-helper VERBATIM)
endif()
add_library(portkern_held_helper OBJECT ${helper_source})
target_include_directories(portkern_held_helper PRIVATE ${src})

add_library(portkern_internal STATIC ${library_objects} ${generated}/no_helper.c)
list(APPEND library_objects $<TARGET_OBJECTS:portkern_held_helper>)
target_include_directories(portkern_internal PUBLIC ${src} ${src}/include)
target_compile_definitions(portkern_internal PUBLIC _GNU_SOURCE)
target_link_libraries(portkern_internal PUBLIC ${foreign_libraries} ${system_libraries})

add_library(portkern SHARED ${library_objects})
set_target_properties(portkern PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(portkern PRIVATE -Wl,--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
target_link_libraries(portkern PRIVATE ${foreign_libraries} ${system_libraries})
if(WIN32)
  # All that the script leaves global, so that the header needs no dllexport.
  target_link_options(portkern PRIVATE -Wl,--export-all-symbols)
  set_target_properties(portkern PROPERTIES PREFIX "")
endif()

if(WIN32)
  # Here `ld -r` garbles the tables by which exceptions unwind, so the other names get a prefix.
  list(TRANSFORM bundled_libraries REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE bundled)
  add_library(portkern_static STATIC ${library_objects} ${bundled})
  add_custom_command(
    TARGET portkern_static POST_BUILD
    COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DOBJCOPY=${CMAKE_OBJCOPY}
            -DARCHIVE=$<TARGET_FILE:portkern_static> -P ${CMAKE_CURRENT_LIST_DIR}/prefix_symbols.cmake
    VERBATIM)
else()
  # An archive has no hidden symbols, so its objects are joined into one whose other names are local.
  list(TRANSFORM bundled_libraries REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
  add_custom_command(
    OUTPUT ${generated}/portkern.o
    COMMAND ${CMAKE_LINKER} -r ${library_objects} ${archives} -o ${generated}/portkern.o
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=pk_* ${generated}/portkern.o
    DEPENDS portkern_objects portkern_held_helper ${library_objects} ${bundled_libraries}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(portkern_static STATIC ${generated}/portkern.o)
endif()
set_target_properties(portkern_static PROPERTIES OUTPUT_NAME portkern LINKER_LANGUAGE C)
target_link_libraries(portkern_static PRIVATE ${system_libraries})
foreach(name IN LISTS unbundled_libraries)
  # Where it is installed, the linker finds it by name.
  target_link_libraries(portkern_static PRIVATE $<BUILD_INTERFACE:${PORTKERN_${name}_LIBRARY}>
                        $<INSTALL_INTERFACE:${name}>)
endforeach()

foreach(target portkern portkern_static)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${src}/include>)
endforeach()
add_library(portkern::portkern ALIAS portkern)
add_library(portkern::static ALIAS portkern_static)

# It holds the library's functions itself, so that it serves programs that link the static library too.
add_executable(portkern-helper ${PROJECT_SOURCE_DIR}/tools/helper/main.c)
target_link_libraries(portkern-helper PRIVATE portkern_internal)
without_kernels(portkern-helper)
# It never runs the CPU backend, so with its own copy of this file the other levels stay in the archive.
target_sources(portkern-helper PRIVATE ${src}/cpu/cpu.c)
target_compile_definitions(portkern-helper PRIVATE ONLY_THE_BASELINE)
# A project that embeds this one may send its programs and libraries to different folders.
set_target_properties(portkern-helper PROPERTIES RUNTIME_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:portkern>)
add_executable(portkern::helper ALIAS portkern-helper)
add_dependencies(portkern portkern-helper)
add_dependencies(portkern_static portkern-helper)
