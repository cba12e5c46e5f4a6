# What `cmake --install` and CPack put in place. No file names the prefix, so the tree can be moved.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/portkern)

set_target_properties(portkern_static PROPERTIES EXPORT_NAME static)
set_target_properties(portkern-helper PROPERTIES EXPORT_NAME helper)
install(TARGETS portkern portkern_static EXPORT portkern
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(TARGET portkern_blas)
  set_target_properties(portkern_blas PROPERTIES EXPORT_NAME blas)
  install(TARGETS portkern_blas EXPORT portkern)
endif()
if(TARGET portkern-bundle)
  set_target_properties(portkern-bundle PROPERTIES EXPORT_NAME bundle)
  install(TARGETS portkern-bundle EXPORT portkern)
endif()
if(TARGET portkern_ggml)
  install(TARGETS portkern_ggml DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
# The libraries look for it in their own folder.
set(helper_kind LIBDIR)
if(WIN32)
  set(helper_kind BINDIR)
endif()
install(TARGETS portkern-helper EXPORT portkern RUNTIME DESTINATION ${CMAKE_INSTALL_${helper_kind}})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/src/include/ TYPE INCLUDE FILES_MATCHING PATTERN *.h)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright)
install(FILES ${PROJECT_BINARY_DIR}/third-party-notices.txt TYPE DOC)
# The manual keeps its layout, and brings the examples that it links to.
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md TYPE DOC
        COMPONENT manual)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples TYPE DOC
        COMPONENT manual PATTERN CMakeLists.txt EXCLUDE PATTERN support EXCLUDE)

install(EXPORT portkern NAMESPACE portkern:: DESTINATION ${package_folder}
        FILE portkern-targets.cmake)
write_basic_package_version_file(${generated}/portkern-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/portkern-config.cmake ${CMAKE_CURRENT_LIST_DIR}/portkern-bundle.cmake
              ${generated}/portkern-config-version.cmake DESTINATION ${package_folder})

foreach(kind LIBDIR INCLUDEDIR BINDIR)
  file(RELATIVE_PATH pc_${kind} ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_${kind}})
  string(REGEX REPLACE "/$" "" pc_${kind} ${pc_${kind}})
endforeach()
set(pc_helper ${pc_${helper_kind}}/portkern-helper${CMAKE_EXECUTABLE_SUFFIX})
list(TRANSFORM static_needs PREPEND -l OUTPUT_VARIABLE pc_static_needs)
list(JOIN pc_static_needs " " pc_static_needs)
configure_file(${CMAKE_CURRENT_LIST_DIR}/portkern.pc.in ${generated}/portkern.pc @ONLY)
install(FILES ${generated}/portkern.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PORTKERN_TOOLS)
  install(TARGETS portbench)
endif()
# portbench writes these from its table of options.
if(PORTKERN_TOOLS AND NOT CMAKE_CROSSCOMPILING)
  foreach(kind man bash)
    add_custom_command(OUTPUT ${generated}/portbench.${kind} DEPENDS portbench VERBATIM
                       COMMAND portbench generate ${kind} > ${generated}/portbench.${kind})
  endforeach()
  add_custom_target(portbench_texts ALL
                    DEPENDS ${generated}/portbench.man ${generated}/portbench.bash)
  install(FILES ${generated}/portbench.man RENAME portbench.1
          DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${generated}/portbench.bash RENAME portbench
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()

# A project that embeds this one makes its own packages.
if(top_level)
  set(CPACK_GENERATOR TGZ DEB)
  if(WIN32)
    set(CPACK_GENERATOR ZIP)
  elseif(CMAKE_CROSSCOMPILING)
    set(CPACK_GENERATOR TGZ)
  endif()
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_VENDOR "The portkern authors")
  set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR})
  set(CPACK_PACKAGE_DESCRIPTION
      "Kernels for Vulkan, CUDA and OpenCL behind one dispatch table, which picks the\n"
      "most stable backend for the driver. Includes the header, a drop-in sgemm for\n"
      "BLAS, and portbench, which checks and compares the backends.")
  list(JOIN CPACK_PACKAGE_DESCRIPTION "" CPACK_PACKAGE_DESCRIPTION)
  string(TOLOWER ${CMAKE_SYSTEM_NAME} system)
  set(CPACK_PACKAGE_FILE_NAME portkern-${PROJECT_VERSION}-${system}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libs)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # Loaded at run time, if they are there.
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libvulkan1, ocl-icd-libopencl1 | libopencl1")
  list(TRANSFORM unbundled_libraries REPLACE ".+" "lib\\0-dev" OUTPUT_VARIABLE suggested)
  list(JOIN suggested ", " CPACK_DEBIAN_PACKAGE_SUGGESTS)
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
