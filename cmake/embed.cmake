# cmake -DSYMBOL=name -DFILES=a|b -DOUTPUT=file.c -P embed.cmake
# Writes a C array of struct embedded. The assembler reads the files, which is far faster than a
# compiler reading their bytes as numbers. Their hashes make the text change when they do.
string(REPLACE "|" ";" files "${FILES}")
set(text "#include \"base/embedded.h\"\n")
foreach(file IN LISTS files)
  get_filename_component(name ${file} NAME_WE)
  file(SIZE ${file} size)
  file(SHA256 ${file} hash)
  set(label ${SYMBOL}_${name})
  string(APPEND text "EMBED(${label}, \"${file}\"); /* ${hash} */\n")
  string(APPEND entries "{\"${name}\", ${label}, ${size}},\n")
endforeach()
file(WRITE ${OUTPUT}.part "${text}const struct embedded ${SYMBOL}[] = {\n${entries}{0, 0, 0}};\n")
file(RENAME ${OUTPUT}.part ${OUTPUT})
