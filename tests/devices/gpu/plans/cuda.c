#include "tests/devices/gpu/plans/caller.h"

#if OPYARD_HAS_CUDA
#include <cuda.h>

#define CU(name, ...) caller_require((int)DRIVER_FUNCTION("libcuda.so.1", name)(__VA_ARGS__), #name)

enum { PART_OFFSET = 4096 };

static int ordinal;
static CUcontext context;

static CUcontext primary_context(int index) {
  CUdevice id;
  CUcontext found;
  CU(cuDeviceGet, &id, index);
  CU(cuDevicePrimaryCtxRetain, &found, id);
  return found;
}

#define IN_CONTEXT(...) (CU(cuCtxSetCurrent, context), CU(__VA_ARGS__))

static void start(const opyard_plan *plan) {
  ordinal = opyard_plan_input(plan, 0)->device.device_id;
  context = primary_context(ordinal);
}

static void *new_stream(void) {
  CUstream stream;
  IN_CONTEXT(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  return stream;
}

static void delete_stream(void *stream) { IN_CONTEXT(cuStreamDestroy, stream); }

static void finish(void *stream) { IN_CONTEXT(cuStreamSynchronize, stream); }

static void keep_gate(void *closed) { gate_wait(closed); }

static void hold(void *stream, gate *closed) {
  IN_CONTEXT(cuLaunchHostFunc, stream, keep_gate, closed);
}

static void end_hold(gate *passed UNUSED) {}

static void *new_buffer(size_t size, bool is_part) {
  CUdeviceptr address, skipped = is_part ? PART_OFFSET : 0;
  IN_CONTEXT(cuMemAlloc, &address, skipped + size);
  return (void *)(uintptr_t)(address + skipped);
}

static void delete_buffer(void *buffer, bool is_part) {
  IN_CONTEXT(cuMemFree, (uintptr_t)buffer - (is_part ? PART_OFFSET : 0));
}

static void *pin(size_t size) {
  void *pinned;
  IN_CONTEXT(cuMemHostAlloc, &pinned, size, 0);
  return pinned;
}

static void queue_write(void *stream, void *buffer, const void *pinned, size_t size) {
  IN_CONTEXT(cuMemcpyHtoDAsync, (uintptr_t)buffer, pinned, size, stream);
}

static void queue_read(void *stream, void *pinned, void *buffer, size_t size) {
  IN_CONTEXT(cuMemcpyDtoHAsync, pinned, (uintptr_t)buffer, size, stream);
}

static void offer_bad_streams(void (*check)(void *, TF_Code, const char *)) {
  CUstream stream = new_stream();
  CUgraph graph;
  CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  check(stream, TF_UNIMPLEMENTED, "capturing a CUDA graph");
  CU(cuStreamEndCapture, stream, &graph);
  delete_stream(stream);

  int count;
  CU(cuDeviceGetCount, &count);
  if (count < 2) return;
  CU(cuCtxSetCurrent, primary_context((ordinal + 1) % count));
  CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  check(stream, TF_INVALID_ARGUMENT, "of another context");
  CU(cuStreamDestroy, stream);
}

const gpu_caller cuda_caller = {start, new_stream,  delete_stream, finish,
                                hold,  end_hold,    new_buffer,    delete_buffer,
                                pin,   queue_write, queue_read,    offer_bad_streams};
#else
const gpu_caller cuda_caller = {0};
#endif
