# cmake -DINPUT=file.cl -DINCLUDE=folder -DOUTPUT=file -P flatten.cmake
# Replaces each #include "..." with the file's text: an OpenCL driver gets one string.
get_filename_component(folder ${INPUT} DIRECTORY)
file(READ ${INPUT} text)
while(text MATCHES "#include \"([^\"]+)\"")
  set(line "${CMAKE_MATCH_0}")
  if(EXISTS ${folder}/${CMAKE_MATCH_1})
    file(READ ${folder}/${CMAKE_MATCH_1} included)
  else()
    file(READ ${INCLUDE}/${CMAKE_MATCH_1} included)
  endif()
  string(REPLACE "${line}" "${included}" text "${text}")
endwhile()
file(WRITE ${OUTPUT} "${text}")
