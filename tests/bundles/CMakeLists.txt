# Programs' own kernels. test_bundle.c has the kernels of this folder, and survival/ the faulty ones.
set(cli ${PROJECT_SOURCE_DIR}/tests/cli)
set(with_reference ${program} PYTHONPATH=${PROJECT_SOURCE_DIR}/.deps/cryptonight)
set(cryptonight ${cli}/test_cryptonight.py)
rig_test(bundles ENVIRONMENT ${program} OLD_PTXAS=${PORTKERN_OLD_PTXAS}
         COMMAND ${pytest} ${cli}/test_bundles.py)
rig_test(cryptonight.cpu ENVIRONMENT ${with_reference} PORTKERN_BACKEND=cpu
         COMMAND ${pytest} ${cryptonight}::TestOnARoute ${cryptonight}::TestOnTheCpu)
if(PORTKERN_SANITIZE)
  target_sources(cryptonight PRIVATE $<TARGET_OBJECTS:keep_loaded>)
  thorough(cryptonight.cpu)
  rig_test(cryptonight.batches ENVIRONMENT ${with_reference} PORTKERN_BACKEND=cpu
           COMMAND ${pytest} ${cryptonight} -k batches_take_turns)
  return()
endif()

foreach(backend vulkan opencl)
  rig_test(cryptonight.${backend} ENVIRONMENT ${with_reference} PORTKERN_BACKEND=${backend}
           COMMAND ${pytest} ${cryptonight}::TestOnARoute)
endforeach()
if(have_cuda)
  rig_test(cryptonight.fermi ENVIRONMENT ${with_reference} OLD_PTXAS=${PORTKERN_OLD_PTXAS}
           COMMAND ${pytest} ${cryptonight}::TestOnFermi)
endif()
