# cmake -DSYMBOL=name -DFILES=a|b -DOUTPUT=file.c -P store_code.cmake
# Writes the C of a struct code_set (src/backend/code.h). Each file is compressed by itself, so that
# one can be had without the others. Compiled with CODE_WITHOUT_BYTES, the set only lists its files.
string(REPLACE "|" ";" files "${FILES}")
string(REGEX REPLACE "\\.c$" "" folder ${OUTPUT})
file(REMOVE_RECURSE ${folder})
file(MAKE_DIRECTORY ${folder})
set(offset 0)
set(hashes "")
foreach(file IN LISTS files)
  get_filename_component(name ${file} NAME_WE)
  set(stored ${file})
  if(NOT file MATCHES "\\.fatbin$")
    set(stored ${folder}/${name}.zst)
    file(ARCHIVE_CREATE OUTPUT ${stored} PATHS ${file} FORMAT raw COMPRESSION Zstd COMPRESSION_LEVEL 9)
  endif()
  file(SIZE ${file} size)
  file(SIZE ${stored} stored_size)
  file(SHA256 ${stored} hash)
  string(APPEND hashes ${hash})
  string(APPEND entries "{\"${name}\", &${SYMBOL}, ${offset}, ${stored_size}, ${size}},\n")
  string(APPEND assembly "\".incbin \\\"${stored}\\\"\\n.balign 16\\n\"\n")
  math(EXPR offset "(${offset} + ${stored_size} + 15) / 16 * 16")
endforeach()
string(SHA256 hash "${hashes}")

file(CONFIGURE OUTPUT ${OUTPUT}.part @ONLY CONTENT [[
#include "backend/code.h"
#include "os/compiler.h"
#ifdef CODE_WITHOUT_BYTES
#define BYTES NULL
#else
#define BYTES @SYMBOL@_bytes
#define TEXT(number) #number
#define ALIGN(number) ".balign " TEXT(number) "\n"
#pragma GCC diagnostic ignored "-Woverlength-strings"
__asm__(OS_BEGIN_CONSTANTS ALIGN(CODE_MARK_ALIGNMENT)
".ascii \"" CODE_MARK "@hash@\"\n@SYMBOL@_bytes:\n"
@assembly@OS_END_CONSTANTS);
extern OS_HIDDEN const unsigned char BYTES[];
#endif
static const struct code_file files[] = {
@entries@{0}};
struct code_set @SYMBOL@ = {"@hash@", files, @offset@, BYTES, 0};
]])
file(RENAME ${OUTPUT}.part ${OUTPUT})
