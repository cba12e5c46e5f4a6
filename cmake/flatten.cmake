# cmake -DINPUT=file.cl -DROOT=project -DOUTPUT=file -P flatten.cmake
# Replaces each #include "..." with the file's text: an OpenCL driver gets one string.
set(folder ${ROOT}/opencl)
file(READ ${INPUT} text)
while(text MATCHES "#include \"([^\"]+)\"")
  set(line "${CMAKE_MATCH_0}")
  if(EXISTS ${folder}/${CMAKE_MATCH_1})
    file(READ ${folder}/${CMAKE_MATCH_1} included)
  else()
    file(READ ${ROOT}/src/${CMAKE_MATCH_1} included)
  endif()
  string(REPLACE "${line}" "${included}" text "${text}")
endwhile()
file(WRITE ${OUTPUT} "${text}")
