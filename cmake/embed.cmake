# cmake -DSYMBOL=name -DFILES=a|b -DOUTPUT=file.c -P embed.cmake
# Writes the files as a C array of struct embedded.
string(REPLACE "|" ";" files "${FILES}")
file(WRITE ${OUTPUT}.part "#include \"base/embedded.h\"\n")
foreach(file IN LISTS files)
  get_filename_component(name ${file} NAME_WE)
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE "(................................)" "\\1\n" bytes "${bytes}")
  string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${bytes}")
  file(APPEND ${OUTPUT}.part "static _Alignas(16) const unsigned char ${name}[] = {\n${bytes}0};\n")
  string(APPEND entries "{\"${name}\", ${name}, sizeof ${name} - 1},\n")
endforeach()
file(APPEND ${OUTPUT}.part "const struct embedded ${SYMBOL}[] = {\n${entries}{0, 0, 0}};\n")
file(RENAME ${OUTPUT}.part ${OUTPUT})
