# cmake -DINPUT=file -DFOLDERS=a|b -DOUTPUT=file -P flatten.cmake
# Replaces each #include "..." with the text of that file in the first folder that has it. An OpenCL
# driver gets one string, and portkern-bundle holds one for each language.
string(REPLACE "|" ";" folders "${FOLDERS}")
file(READ ${INPUT} text)
while(text MATCHES "#include \"([^\"]+)\"")
  set(line "${CMAKE_MATCH_0}")
  set(name "${CMAKE_MATCH_1}")
  foreach(folder IN LISTS folders)
    set(path ${folder}/${name})
    if(EXISTS ${path})
      break()
    endif()
  endforeach()
  file(READ ${path} included)
  string(REPLACE "${line}" "${included}" text "${text}")
endwhile()
string(REPLACE "#pragma once" "" text "${text}")
file(WRITE ${OUTPUT} "${text}")
