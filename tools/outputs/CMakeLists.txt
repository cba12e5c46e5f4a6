# The files that the tools and the examples write. It needs nothing of the library's.
add_library(portkern_outputs STATIC outputs.c)
target_include_directories(portkern_outputs PUBLIC . PRIVATE ${root}/src)
target_compile_definitions(portkern_outputs PRIVATE _GNU_SOURCE)
if(WIN32)
  target_sources(portkern_outputs PRIVATE windows/target.c
                 windows/write.c ${root}/src/os/windows/win32.c)
else()
  target_sources(portkern_outputs PRIVATE posix/target.c posix/write.c)
endif()
