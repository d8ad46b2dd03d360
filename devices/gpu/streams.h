/* Which stream a thread's work goes on: the GPU's own, or that of a plan's caller.
 *
 * Much relies on work running in order: a freed block is reused at once, and so are the pinned
 * ring, the table of checks and cuBLAS's workspace. A gpu_stream has one set of all these. The
 * device has its own, and a call on a caller's stream takes a *lane*, which is another, until it
 * returns. So calls on different streams share nothing that they write to.
 *
 * Events give the order that is needed between them, and the host does not wait:
 *
 * 1. A call starts behind the lane's last call, whichever stream that was on. So a lane runs in
 *    order, and may keep the blocks that its calls free.
 * 2. A call starts behind what is on the own stream, such as the upload of its weights.
 * 3. Work on the own stream goes behind all calls that have returned. So it can read their results,
 *    and reuse the memory of whatever they read.
 * 4. A call that takes one of the own stream's idle blocks goes behind that stream again.
 * 5. Before a call touches anything that another thread may change, such as a variable, it moves to
 *    the own stream. At its end the caller's stream goes behind that one.
 *
 * Rule 3 is applied only when the own stream next gets work, so on its own it does not make one
 * caller's stream wait for another's. */
#ifndef OPYARD_DEVICES_GPU_STREAMS_H
#define OPYARD_DEVICES_GPU_STREAMS_H

#include "devices/gpu/checks.h"
#include "devices/gpu/memory.h"

/* What that takes from a driver. Any thread may call these. A fence is a place in a stream. */
typedef struct gpu_stream_calls {
  /* Whether the device can work on a caller's stream. */
  TF_Code (*accept)(device *self, void *stream, TF_Status *status);
  /* Moves a fence, which is NULL at first, to the end of the queued work. */
  TF_Code (*mark)(device *self, void *stream, void **fence, TF_Status *status);
  /* Makes the stream's later work wait for where the fence is now. */
  TF_Code (*queue_wait)(device *self, void *stream, void *fence, TF_Status *status);
  bool (*has_passed)(device *self, void *fence);
  /* In these two the host waits. */
  TF_Code (*await)(device *self, void *fence, TF_Status *status);
  TF_Code (*finish)(device *self, void *stream, TF_Status *status);
} gpu_stream_calls;

typedef struct gpu_stream {
  gpu_staging uploads;
  gpu_staging downloads; /* only for CUDA, which uses two parts */
  gpu_checker checker;
  void *blas; /* cuBLAS's handle */
} gpu_stream;

typedef struct gpu_streams {
  const gpu_stream_calls *calls;
  gpu_stream own;
  pthread_mutex_t lock; /* for the lanes */
  _Atomic(struct gpu_lane *) lanes;
  _Atomic bool own_is_behind; /* rule 3 has yet to be applied for some lane */
} gpu_streams;

/* For a GPU whose `streams` is zeroed. */
void gpu_streams_init(device *base, const gpu_stream_calls *calls);

/* Where the calling thread's next work for the device belongs. The handle is a CUstream or a
 * cl_command_queue, and is to be asked for again for each command. */
gpu_stream *gpu_current_stream(device *base);
void *gpu_stream_handle(device *base);

/* The members of a GPU's device_driver. */
TF_Code gpu_begin_on_stream(device *base, void *stream, TF_Status *status);
TF_Code gpu_end_on_stream(device *base, TF_Status *status);
void gpu_use_own_stream(device *base);
TF_Code gpu_allocate(device *base, size_t size, void **out_block, TF_Status *status);
void gpu_deallocate(void *block, size_t size, void *base);

#endif
