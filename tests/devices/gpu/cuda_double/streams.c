/* The test double's streams and events. */
#include "tests/devices/gpu/cuda_double/internal.h"

enum { MOST_QUEUED = 1024 }; /* a real stream holds about as many */

typedef struct command {
  void (*run)(void *arguments);
  void *arguments;
} command;

struct CUstream_st {
  CUcontext context;
  CUstream next;
  bool is_capturing, is_destroyed;
  size_t started, queued; /* counts of commands */
  command ring[MOST_QUEUED];
};

/* A place in a stream. */
struct CUevent_st {
  CUcontext context;
  CUstream stream; /* NULL until it is recorded */
  size_t queued;
};

static void run_until(CUstream stream, size_t queued) {
  while (stream->started < queued) {
    command next = stream->ring[stream->started++ % MOST_QUEUED];
    if (!stream->context->fault) next.run(next.arguments);
    free(next.arguments);
  }
}

static void require_current(CUstream stream) {
  REQUIRE(stream, "the default stream, which waits for others, is not used");
  REQUIRE(stream->context == double_context(__func__), "the stream's context is current");
  REQUIRE(!stream->is_destroyed, "the stream has not been destroyed");
}

void double_queue(CUstream stream, void (*run)(void *), const void *arguments, size_t size) {
  require_current(stream);
  REQUIRE(!stream->is_capturing, "nothing is captured");
  if (stream->queued - stream->started == MOST_QUEUED) run_until(stream, stream->started + 1);
  stream->ring[stream->queued++ % MOST_QUEUED] =
      (command){run, memcpy(double_new(size), arguments, size)};
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) {
  BEGIN_IN_CONTEXT();
  REQUIRE(Flags == CU_STREAM_NON_BLOCKING, "the stream does not wait for the default one");
  *phStream = double_new(sizeof **phStream);
  (*phStream)->context = context;
  (*phStream)->next = context->streams;
  context->streams = *phStream;
  double_tally.objects.streams++;
  return CUDA_SUCCESS;
}

/* A wait fails only as it does on a GPU: after the work has ended, one way or the other. */
CUresult cuStreamSynchronize(CUstream hStream) {
  LOCK();
  require_current(hStream);
  double_tally.waits++;
  run_until(hStream, hStream->queued);
  return hStream->context->fault ? hStream->context->fault
                                 : (CUresult)double_planted_error(__func__);
}

CUresult cuCtxSynchronize(void) {
  LOCK();
  CUcontext context = double_context(__func__);
  double_tally.waits++;
  for (CUstream stream = context->streams; stream; stream = stream->next)
    run_until(stream, stream->queued);
  return context->fault;
}

/* Its work still runs, so the double keeps it. */
CUresult cuStreamDestroy(CUstream hStream) {
  BEGIN_IN_CONTEXT();
  require_current(hStream);
  hStream->is_destroyed = true;
  double_tally.objects.streams--;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx) {
  BEGIN_IN_CONTEXT();
  *pctx = hStream->context;
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode UNUSED) {
  BEGIN_IN_CONTEXT();
  hStream->is_capturing = true;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
  BEGIN_IN_CONTEXT();
  hStream->is_capturing = false;
  *phGraph = NULL;
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus) {
  BEGIN_IN_CONTEXT();
  *captureStatus =
      hStream->is_capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags UNUSED) {
  BEGIN_IN_CONTEXT();
  *phEvent = double_new(sizeof **phEvent);
  (*phEvent)->context = context;
  double_tally.objects.events++;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
  BEGIN_IN_CONTEXT();
  require_current(hStream);
  REQUIRE(hEvent->context == context, "the event is of the stream's context");
  *hEvent = (struct CUevent_st){context, hStream, hStream->queued};
  return CUDA_SUCCESS;
}

static void reach(void *arguments) {
  CUevent place = arguments;
  if (place->stream) run_until(place->stream, place->queued);
}

CUresult cuEventSynchronize(CUevent hEvent) {
  BEGIN_IN_CONTEXT();
  double_tally.waits++;
  reach(hEvent);
  return hEvent->context->fault;
}

CUresult cuEventQuery(CUevent hEvent) {
  BEGIN_IN_CONTEXT();
  return hEvent->stream && hEvent->stream->started < hEvent->queued ? CUDA_ERROR_NOT_READY
                                                                    : CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags) {
  BEGIN_IN_CONTEXT();
  REQUIRE(hEvent && hEvent->stream && Flags == 0, "the event has been recorded");
  double_queue(hStream, reach, hEvent, sizeof *hEvent);
  return CUDA_SUCCESS;
}

typedef struct host_call {
  CUhostFn function;
  void *argument;
} host_call;

static void call_host(void *arguments) {
  const host_call *call = arguments;
  call->function(call->argument);
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData) {
  BEGIN_IN_CONTEXT();
  double_queue(hStream, call_host, &(host_call){fn, userData}, sizeof(host_call));
  return CUDA_SUCCESS;
}

static void fault(void *context) { (*(CUcontext *)context)->fault = CUDA_ERROR_ILLEGAL_ADDRESS; }

void cuda_double_queue_fault(CUstream stream) {
  LOCK();
  double_queue(stream, fault, &stream->context, sizeof(CUcontext));
}
