/* Streams and events. A fence is a CUevent. */
#include "devices/gpu/cuda/device.h"

typedef struct stream_facts {
  CUstreamCaptureStatus capture;
  CUcontext context;
} stream_facts;

static CUresult describe(CUstream stream, stream_facts *out) {
  CUresult error = cuda.StreamIsCapturing(stream, &out->capture);
  if (error || out->capture != CU_STREAM_CAPTURE_STATUS_NONE) return error;
  return cuda.StreamGetCtx(stream, &out->context);
}

static TF_Code accept_stream(device *base, void *stream, TF_Status *status) {
  stream_facts facts = {0};
  STATUS_RETURN_IF_ERROR(
      cuda_check(CUDA_IN_CONTEXT(base, describe(stream, &facts)), "use the stream", status));
  /* A graph would keep the addresses of memory that goes to other tensors after the call. */
  if (facts.capture != CU_STREAM_CAPTURE_STATUS_NONE)
    return status_set(status, TF_UNIMPLEMENTED,
                      "the stream is capturing a CUDA graph, and a plan cannot be part of one");
  if (facts.context == cuda_device_of(base)->context) return TF_OK;
  return status_invalid(status,
                        "the stream is of another context, but must be of the primary one of "
                        "CUDA's device %d, which is %s",
                        base->cuda_ordinal, base->name.canonical);
}

CUresult cuda_record(CUstream stream, void **fence) {
  CUevent event = *fence;
  CUresult error = event ? CUDA_SUCCESS : cuda.EventCreate(&event, CU_EVENT_DISABLE_TIMING);
  if (error) return error;
  if (!*fence) *fence = event;
  return cuda.EventRecord(event, stream);
}

static TF_Code mark(device *base, void *stream, void **fence, TF_Status *status) {
  return CUDA_CALL(base, cuda_record(stream, fence), "mark its stream", status);
}

static TF_Code queue_wait(device *base, void *stream, void *fence, TF_Status *status) {
  return CUDA_CALL(base, cuda.StreamWaitEvent(stream, fence, 0), "wait for another stream", status);
}

static bool has_passed(device *base, void *fence) {
  return CUDA_IN_CONTEXT(base, cuda.EventQuery(fence)) == CUDA_SUCCESS;
}

static TF_Code await(device *base, void *fence, TF_Status *status) {
  return cuda_check(CUDA_IN_CONTEXT(base, cuda.EventSynchronize(fence)), "finish the queued work",
                    status);
}

static TF_Code finish(device *base, void *stream, TF_Status *status) {
  return cuda_check(CUDA_IN_CONTEXT(base, cuda.StreamSynchronize(stream)), "finish the queued work",
                    status);
}

const gpu_stream_calls cuda_stream_calls = {accept_stream, mark,  queue_wait,
                                            has_passed,    await, finish};
