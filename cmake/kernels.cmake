# Compiles the kernels and embeds them. Every shaders/NAME.comp has a cuda/NAME.cu and an
# opencl/NAME.cl, except those named matrix_*, which each belong to one kind of matrix unit.
# For a kernel that is one body in the dialect, entry_points.cmake writes the three.
# Leaves the generated C files in code_sources, and those of other embedded files in embedded_sources.

set(root ${PROJECT_SOURCE_DIR})
include(${CMAKE_CURRENT_LIST_DIR}/entry_points.cmake)

function(embed name)
  list(JOIN ARGN "|" files)
  add_custom_command(
    OUTPUT ${generated}/embedded_${name}.c
    COMMAND ${CMAKE_COMMAND} -DSYMBOL=embedded_${name} -DFILES=${files}
            -DOUTPUT=${generated}/embedded_${name}.c -P ${root}/cmake/embed.cmake
    DEPENDS ${ARGN} ${root}/cmake/embed.cmake
    VERBATIM)
  set(embedded_sources ${embedded_sources} ${generated}/embedded_${name}.c PARENT_SCOPE)
endfunction()

function(store_code kind) # FILES...
  list(JOIN ARGN "|" files)
  add_custom_command(
    OUTPUT ${generated}/code_${kind}.c
    COMMAND ${CMAKE_COMMAND} -DSYMBOL=code_${kind} -DFILES=${files}
            -DOUTPUT=${generated}/code_${kind}.c -P ${root}/cmake/store_code.cmake
    DEPENDS ${ARGN} ${root}/cmake/store_code.cmake
    VERBATIM)
  set(code_sources ${code_sources} ${generated}/code_${kind}.c PARENT_SCOPE)
endfunction()

embed(quirks ${root}/src/select/quirks.ini)

# Kernels do not depend on the host's platform, compiler or sanitizers.
if(PORTKERN_KERNELS_FROM)
  foreach(kind vulkan opencl cuda ptx old_ptx)
    string(REGEX REPLACE ".*ptx" cuda backend ${kind})
    set(taken ${PORTKERN_KERNELS_FROM}/generated/code_${kind}.c)
    if(have_${backend} AND NOT EXISTS ${taken})
      message(FATAL_ERROR "${PORTKERN_KERNELS_FROM} has no ${backend} kernels: build its target portkern_kernels")
    elseif(have_${backend})
      list(APPEND code_sources ${taken})
    endif()
  endforeach()
  return()
endif()

file(GLOB argument_blocks CONFIGURE_DEPENDS ${root}/src/ops/*/*args.h ${root}/src/ops/gemm/element.h
     ${root}/src/ops/sums.h ${root}/src/ops/loops.h
     ${root}/src/ops/gemm/tile_order.h ${root}/src/ops/conv/indices.h
     ${root}/src/ops/*/kernels/*.h)

macro(compile_shader name kernel) # FLAGS...
  find_kernel(shaders ${kernel}.comp)
  add_custom_command(
    OUTPUT ${generated}/${name}.spv
    COMMAND ${PORTKERN_GLSLANG} --quiet ${ARGN} -I${root}/src -I${root}/shaders ${source}
            -o ${generated}/${name}.spv
    DEPENDS ${source} ${shader_files} ${argument_blocks}
    VERBATIM)
  list(APPEND spirv_files ${generated}/${name}.spv)
endmacro()

if(have_vulkan)
  file(GLOB shader_files CONFIGURE_DEPENDS ${root}/shaders/*)
  foreach(kernel IN LISTS kernels)
    if(NOT kernel MATCHES "^(peak|gemm_words|conv_tiled|winograd)$")
      compile_shader(${kernel} ${kernel} --target-env vulkan1.1)
    endif()
  endforeach()
  foreach(kind f32 f64 f16 int32)
    string(TOUPPER ${kind} upper)
    compile_shader(peak_${kind} peak --target-env vulkan1.1 -DKIND=PEAK_${upper})
  endforeach()
  foreach(word HALVES DOT_F16 DOT_I8)
    compile_shader(gemm_words_${word} gemm_words --target-env vulkan1.1 -DWORD=WORD_${word})
  endforeach()
  foreach(word F32 HALVES DOT_F16)
    compile_shader(conv_tiled_${word} conv_tiled --target-env vulkan1.1 -DWORD=WORD_${word})
  endforeach()
  foreach(type F32 F16)
    compile_shader(winograd_${type} winograd --target-env vulkan1.1 -DTYPE=TYPE_${type})
  endforeach()
  compile_shader(winograd_pairs winograd --target-env vulkan1.1 -DTYPE=TYPE_F32 -DSTORES_HALVES)
  compile_shader(sha256_unrolled sha256 --target-env vulkan1.1 -DTURNS=UNROLL)
  compile_shader(xxh3_int64 xxh3 --target-env vulkan1.1 -DINT64)
  if(BUILD_VULKAN_MATRICES)
    foreach(type f16 bf16 i8)
      string(TOUPPER ${type} upper)
      foreach(kernel matrix_khr matrix_nv2 matrix_khr_conv matrix_khr_peak)
        if("${kernel}_${type}" MATCHES "conv_i8|peak_bf16")
          continue()
        endif()
        compile_shader(${kernel}_${type} ${kernel} --target-env vulkan1.3 -DTYPE=TYPE_${upper})
      endforeach()
    endforeach()
    compile_shader(matrix_khr_pairs matrix_khr --target-env vulkan1.3 -DTYPE=TYPE_F32)
    compile_shader(matrix_khr_attention matrix_khr_attention --target-env vulkan1.3)
  endif()
  store_code(vulkan ${spirv_files})
endif()

if(have_opencl)
  file(GLOB opencl_files CONFIGURE_DEPENDS ${root}/opencl/*)
  foreach(kernel IN LISTS kernels ITEMS matrix_mma matrix_mma_conv matrix_mma_attention matrix_mma_peak)
    find_kernel(opencl ${kernel}.cl)
    add_custom_command(
      OUTPUT ${generated}/${kernel}.cl
      COMMAND ${CMAKE_COMMAND} -DINPUT=${source} -DFOLDERS=${root}/opencl|${root}/src
              -DOUTPUT=${generated}/${kernel}.cl -P ${root}/cmake/flatten.cmake
      DEPENDS ${source} ${opencl_files} ${argument_blocks} ${root}/cmake/flatten.cmake
      VERBATIM)
    list(APPEND flat_files ${generated}/${kernel}.cl)
  endforeach()
  store_code(opencl ${flat_files})
endif()

# Stores each entry point as a module of its own, so that a driver compiles only what is used.
function(store_ptx kind) # FILES...
  list(JOIN ARGN "|" files)
  add_custom_command(
    OUTPUT ${generated}/code_${kind}.c
    COMMAND ${CMAKE_COMMAND} -DSYMBOL=code_${kind} -DINPUTS=${files} -DFOLDER=${generated}/${kind}
            -DOUTPUT=${generated}/code_${kind}.c -P ${root}/cmake/split_ptx.cmake
    DEPENDS ${ARGN} ${root}/cmake/split_ptx.cmake ${root}/cmake/store_code.cmake
    VERBATIM)
  set(code_sources ${code_sources} ${generated}/code_${kind}.c PARENT_SCOPE)
endfunction()

macro(run_nvcc kernel output) # FLAGS...
  find_kernel(cuda ${kernel}.cu)
  add_custom_command(
    OUTPUT ${generated}/${output}
    COMMAND ${PORTKERN_NVCC} ${nvcc_flags} ${ARGN} -MD -MF ${generated}/${output}.d ${source}
            -o ${generated}/${output}
    DEPENDS ${source}
    DEPFILE ${generated}/${output}.d
    VERBATIM)
endmacro()

# PTX for `least` or later serves every card. The listed ones also get machine code made from it,
# and so skip the driver's compiler.
macro(compile_cuda kernel least)
  list(GET nvcc_targets 0 target)
  if(target LESS ${least})
    set(target ${least})
  endif()
  run_nvcc(${kernel} ${kernel}.nvcc.ptx -ptx -arch=compute_${target} ${ARGN})
  list(APPEND nvcc_ptx_files ${generated}/${kernel}.nvcc.ptx)
  # That PTX lacks the wait with which a kernel that starts early must begin.
  file(STRINGS ${source} starts_early REGEX await_earlier_kernel)
  set(codes "")
  foreach(architecture IN LISTS architectures)
    if(starts_early AND architecture GREATER_EQUAL 90)
      list(APPEND codes -gencode=arch=compute_${architecture},code=sm_${architecture})
    elseif(architecture GREATER_EQUAL target)
      list(APPEND codes -gencode=arch=compute_${target},code=sm_${architecture})
    endif()
  endforeach()
  if(codes AND starts_early)
    run_nvcc(${kernel} ${kernel}.fatbin -fatbin ${codes} ${ARGN})
  elseif(codes)
    add_custom_command(
      OUTPUT ${generated}/${kernel}.fatbin
      COMMAND ${PORTKERN_NVCC} ${nvcc_flags} ${codes} -fatbin ${generated}/${kernel}.nvcc.ptx
              -o ${generated}/${kernel}.fatbin
      DEPENDS ${generated}/${kernel}.nvcc.ptx
      VERBATIM)
  endif()
  if(codes)
    list(APPEND fatbin_files ${generated}/${kernel}.fatbin)
  endif()
endmacro()

if(have_cuda)
  foreach(architecture IN LISTS PORTKERN_CUDA_ARCHITECTURES)
    if(architecture IN_LIST nvcc_targets)
      list(APPEND architectures ${architecture})
    else()
      message(STATUS "portkern: this nvcc has no sm_${architecture}; such cards get PTX only")
    endif()
  endforeach()
  set(nvcc_flags -std=c++17 -Wno-deprecated-gpu-targets -Xfatbin=-compress-all -I${root}/src
                 ${cuda_includes})
  if(PORTKERN_WERROR)
    list(APPEND nvcc_flags -Werror all-warnings)
  endif()
  foreach(kernel IN LISTS kernels)
    if(kernel MATCHES "^(gemm_words|weights_rounded|project)$")
      compile_cuda(${kernel} 61) # for dp4a
    else()
      compile_cuda(${kernel} 0)
    endif()
  endforeach()
  foreach(kernel matrix_mma matrix_mma_conv matrix_mma_attention matrix_mma_peak)
    compile_cuda(${kernel} 80 -DWITHOUT_TURING)
    run_nvcc(${kernel} ${kernel}.nvcc.turing.ptx -ptx -arch=compute_75)
    list(APPEND nvcc_ptx_files ${generated}/${kernel}.nvcc.turing.ptx)
  endforeach()
  if(BUILD_CUDA_HOPPER)
    foreach(kernel matrix_wgmma matrix_wgmma_conv matrix_wgmma_attention matrix_wgmma_peak)
      run_nvcc(${kernel} ${kernel}.fatbin -fatbin -gencode=arch=compute_90a,code=sm_90a)
      list(APPEND fatbin_files ${generated}/${kernel}.fatbin)
    endforeach()
  endif()
  store_code(cuda ${fatbin_files})
  store_ptx(ptx ${nvcc_ptx_files})
endif()

# The same kernels, but for Hopper's, for the cards and drivers that refuse the fatbin. Without clang the list is empty.
macro(compile_old_ptx kernel output) # FLAGS...
  find_kernel(cuda ${kernel}.cu)
  add_custom_command(
    OUTPUT ${generated}/${output}
    COMMAND ${PORTKERN_CLANG} ${old_ptx_flags} ${ARGN} ${cuda_includes} -MD -MF ${generated}/${output}.d
            -MT ${generated}/${output} ${source} -o ${generated}/${output}
    DEPENDS ${source}
    DEPFILE ${generated}/${output}.d
    VERBATIM)
  list(APPEND ptx_files ${generated}/${output})
endmacro()

if(have_old_ptx)
  foreach(kernel IN LISTS kernels)
    compile_old_ptx(${kernel} ${kernel}.ptx --cuda-gpu-arch=sm_20)
  endforeach()
  # The first versions of PTX that have their instructions. backend_mma_units() knows them too.
  foreach(kernel matrix_mma matrix_mma_conv matrix_mma_attention matrix_mma_peak)
    compile_old_ptx(${kernel} ${kernel}.turing.ptx --cuda-gpu-arch=sm_75
                    -Xclang -target-feature -Xclang +ptx65)
    compile_old_ptx(${kernel} ${kernel}.ampere.ptx --cuda-gpu-arch=sm_80 -DWITHOUT_TURING
                    -Xclang -target-feature -Xclang +ptx70)
  endforeach()
  store_ptx(old_ptx ${ptx_files})
elseif(have_cuda)
  store_code(old_ptx)
endif()
