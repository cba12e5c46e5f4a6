# portkern_add_bundle(TARGET MANIFEST [WITHOUT KIND...] [NVCC_ARCH ARCH])
#
# Compiles the manifest's kernels into the target. For a manifest NAME.json, the target can then
# include NAME_bundle.h, and portbench takes NAME_bundle.bundle from the build folder.
# A cross build names a portkern-bundle that runs on its host in PORTKERN_BUNDLE_PROGRAM.
function(portkern_add_bundle target manifest)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "NVCC_ARCH" "WITHOUT")
  set(program portkern::bundle)
  if(PORTKERN_BUNDLE_PROGRAM)
    set(program ${PORTKERN_BUNDLE_PROGRAM})
  endif()
  find_program(PORTKERN_CLANG NAMES clang-14 clang-15 clang)
  find_program(PORTKERN_GLSLANG NAMES glslang glslangValidator)
  find_program(PORTKERN_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATH_SUFFIXES bin)
  if(NOT PORTKERN_NVCC AND NOT fatbin IN_LIST arg_WITHOUT)
    message(STATUS "portkern: nvcc was not found, so all NVIDIA cards get the old PTX of ${manifest}")
    list(APPEND arg_WITHOUT fatbin)
  endif()
  list(TRANSFORM arg_WITHOUT PREPEND --without= OUTPUT_VARIABLE options)
  foreach(compiler clang glslang nvcc)
    string(TOUPPER ${compiler} upper)
    if(PORTKERN_${upper})
      list(APPEND options --${compiler} ${PORTKERN_${upper}})
    endif()
  endforeach()
  if(arg_NVCC_ARCH)
    list(APPEND options --nvcc-arch ${arg_NVCC_ARCH})
  endif()

  get_filename_component(manifest ${manifest} ABSOLUTE)
  get_filename_component(name ${manifest} NAME_WLE)
  set(base ${CMAKE_CURRENT_BINARY_DIR}/${name}_bundle)
  add_custom_command(
    OUTPUT ${base}.c ${base}.h ${base}.bundle
    COMMAND ${program} ${manifest} -o ${base} --depfile ${base}.d ${options}
    DEPENDS ${manifest} ${program}
    DEPFILE ${base}.d
    VERBATIM)
  target_sources(${target} PRIVATE ${base}.c ${base}.h)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES m)
endfunction()
