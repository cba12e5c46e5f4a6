# ggml_plug_in(TARGET SOURCE FOLDER) writes FOLDER/libggml-portkern.so, for the ggml in SOURCE.
# SOURCE is ggml's own tree, or a program's that has it in ggml/.
function(ggml_plug_in target source folder)
  if(EXISTS ${source}/ggml/include/ggml.h)
    string(APPEND source /ggml)
  endif()
  if(NOT EXISTS ${source}/include/ggml.h OR NOT EXISTS ${source}/src/ggml-backend-impl.h)
    message(FATAL_ERROR "${source} is not the source of ggml, llama.cpp or whisper.cpp: it lacks "
                        "include/ggml.h or src/ggml-backend-impl.h. Installed headers are not enough.")
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source}/CMakeLists.txt)
  file(STRINGS ${source}/CMakeLists.txt lines REGEX "^set\\(GGML_VERSION_(MAJOR|MINOR|PATCH) ")
  string(REGEX MATCHALL "[0-9]+" parts "${lines}")
  list(JOIN parts . version)
  if(NOT version MATCHES "^[0-9]+\\.[0-9]+\\.[0-9]+$")
    message(FATAL_ERROR "${source}/CMakeLists.txt does not give ggml's version")
  endif()
  # An unpacked copy inside some other repository has no commit of its own.
  execute_process(COMMAND git ls-files --error-unmatch include/ggml.h WORKING_DIRECTORY ${source}
                  RESULT_VARIABLE untracked OUTPUT_QUIET ERROR_QUIET)
  set(commit unknown)
  if(NOT untracked)
    execute_process(COMMAND git rev-parse --short HEAD WORKING_DIRECTORY ${source}
                    OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE)
  endif()
  # What differs between the versions.
  file(STRINGS ${source}/include/ggml-backend.h mmap_support REGEX "bool mmap_support")
  file(STRINGS ${source}/src/ggml-backend-impl.h optimize_params REGEX "^ *struct ggml_backend_graph_optimize_params")

  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/*.c)
  add_library(${target} MODULE ${sources})
  target_include_directories(${target} SYSTEM PRIVATE ${source}/include ${source}/src)
  target_compile_definitions(${target} PRIVATE BUILT_FOR_VERSION="${version}" BUILT_FOR_COMMIT="${commit}"
                             $<$<BOOL:${mmap_support}>:HAS_MMAP_SUPPORT>
                             $<$<BOOL:${optimize_params}>:HAS_OPTIMIZE_PARAMS>)
  # ggml's functions come from the program, so that it loads beside any ggml and can name both.
  target_link_libraries(${target} PRIVATE portkern portkern_xxhash m Threads::Threads)
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ggml-portkern INSTALL_RPATH $ORIGIN
                        LIBRARY_OUTPUT_DIRECTORY ${folder})
  message(STATUS "portkern: the plug-in for ggml ${version} (commit ${commit})")
endfunction()

if(PORTKERN_GGML)
  ggml_plug_in(portkern_ggml ${PORTKERN_GGML} ${PROJECT_BINARY_DIR}/ggml)
endif()
