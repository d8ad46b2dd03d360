# What the CPU kernels are compiled and linked with. OPYARD_CPU_LIBRARIES holds plain link flags,
# so that the installed package files can repeat them.
set(OPYARD_CPU_LIBRARIES "")
# Neither errno nor exception flags are read, and keeping them exact stops loops from vectorizing.
# Fusing a multiply with an add would make results depend on the processor.
set(cpu_options -fno-math-errno -fno-trapping-math -ffp-contract=off)
if(CMAKE_C_COMPILER_ID MATCHES Clang)
  list(APPEND cpu_options -Wno-pass-failed) # SIMD_LOOP allows vectors, and does not demand them
endif()

# glibc has had vector versions of all the functions that are needed since 2.35, on x86-64.
include(CheckLibraryExists)
check_library_exists(mvec _ZGVeN16v_tanhf "" OPYARD_HAS_LIBMVEC)
if(OPYARD_HAS_LIBMVEC)
  list(APPEND OPYARD_CPU_LIBRARIES -lmvec)
  set_property(SOURCE devices/cpu/map/libmvec_avx2.c APPEND PROPERTY COMPILE_OPTIONS -mavx2)
  set_property(SOURCE devices/cpu/map/libmvec_avx512.c APPEND PROPERTY COMPILE_OPTIONS
    -mavx512f -mavx512dq)
endif()
set_property(SOURCE devices/cpu/map/vector_math.c devices/cpu/map/libmvec_sse.c
  devices/cpu/map/libmvec_avx2.c devices/cpu/map/libmvec_avx512.c APPEND PROPERTY COMPILE_DEFINITIONS
  OPYARD_HAS_LIBMVEC=$<BOOL:${OPYARD_HAS_LIBMVEC}>)

file(GLOB_RECURSE cpu_sources CONFIGURE_DEPENDS devices/cpu/*.c)
set_property(SOURCE ${cpu_sources} ops/training/optimizer.c
  APPEND PROPERTY COMPILE_OPTIONS ${cpu_options})
# Products and convolutions would take twice as long without it. Pooling multiplies only to find a
# NaN, so rounding does not matter there.
set_property(SOURCE devices/cpu/linalg/loops.c devices/cpu/linalg/epilogue.c
  devices/cpu/nn/depthwise_loops.c devices/cpu/nn/winograd.c devices/cpu/nn/pooling.c
  APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=fast)
set_property(SOURCE devices/cpu/signal/fft.c devices/cpu/map/float_math.c
  devices/cpu/reduce/float_rows.c APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=fast)
# Older versions of glibc's test for AVX512VL shift a 1 into the sign bit.
set_property(SOURCE devices/cpu/simd.c APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=shift)
target_link_libraries(opyard_standard_objects PUBLIC ${OPYARD_CPU_LIBRARIES})
target_link_libraries(opyard PRIVATE ${OPYARD_CPU_LIBRARIES})
target_link_libraries(opyard_static PRIVATE ${OPYARD_CPU_LIBRARIES})
