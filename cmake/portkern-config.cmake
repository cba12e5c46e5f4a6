# Defines portkern::portkern, portkern::static, portkern::helper and portkern_add_bundle(); and on
# Linux, portkern::blas and portkern::bundle.
include("${CMAKE_CURRENT_LIST_DIR}/portkern-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/portkern-bundle.cmake")
