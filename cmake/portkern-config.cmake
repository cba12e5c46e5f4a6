# Defines portkern::portkern, portkern::static, portkern::blas and portkern::helper.
include("${CMAKE_CURRENT_LIST_DIR}/portkern-targets.cmake")
