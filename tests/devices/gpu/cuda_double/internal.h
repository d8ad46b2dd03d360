/* What the parts of the test double share. One lock covers all of it. */
#ifndef OPYARD_TESTS_DEVICES_GPU_CUDA_DOUBLE_INTERNAL_H
#define OPYARD_TESTS_DEVICES_GPU_CUDA_DOUBLE_INTERNAL_H

#include <stdlib.h>
#include <string.h>

#include "core/compiler.h"
#include "tests/devices/gpu/cuda_double/double.h"

struct CUctx_st {
  int retains;
  size_t used_bytes;
  CUresult fault; /* sticky */
  bool has_peer_access;
  CUstream streams; /* a list */
};

/* How the double of NVRTC starts an image. The number type follows, and on the next line the
 * source. */
#define DOUBLE_SOURCE_LABEL "opyard-source:"

extern double_counts double_tally;

__attribute__((noreturn)) void double_abort(const char *function, const char *rule);

#define REQUIRE(holds, rule) ((holds) ? (void)0 : double_abort(__func__, rule))

int double_lock(void);
void double_unlock(const int *unused);

/* Holds the lock until the function returns. */
#define LOCK() __attribute__((cleanup(double_unlock))) UNUSED const int held = double_lock()

/* The error that a test has planted for this call, or 0. */
int double_planted_error(const char *function);

/* The thread's context, which it must have. */
CUcontext double_context(const char *function);

/* How a call starts if it may fail, and if it also works in the current context. */
#define BEGIN()                                 \
  LOCK();                                       \
  int planted = double_planted_error(__func__); \
  if (planted) return planted
#define BEGIN_IN_CONTEXT()                      \
  BEGIN();                                      \
  CUcontext context = double_context(__func__); \
  if (context->fault) return context->fault

/* Zeroed. */
void *double_new(size_t size);

/* Queues `run` with a copy of its arguments. The stream must be of the current context. */
void double_queue(CUstream stream, void (*run)(void *arguments), const void *arguments,
                  size_t size);

/* Where `size` bytes of a live block of that context really are. `*out_room` is optional, and gets
 * the number of bytes up to the block's end. */
char *double_bytes(CUcontext owner, CUdeviceptr address, size_t size, size_t *out_room);

#endif
