#include <stdlib.h>

#include "tests/devices/gpu/plans/caller.h"

#if OPYARD_HAS_OPENCL
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#define CL(name, ...) caller_require(DRIVER_FUNCTION("libOpenCL.so.1", name)(__VA_ARGS__), #name)
#define MAKE(name, ...) made(DRIVER_FUNCTION("libOpenCL.so.1", name)(__VA_ARGS__, NULL), #name)

enum { PART_OFFSET = 4096, MAX_PINNED = 16 };

static cl_context context;
static cl_device_id id;

static void *made(void *object, const char *maker) {
  caller_require(!object, maker);
  return object;
}

static void start(const opyard_plan *plan) {
  cl_command_queue own = opyard_plan_stream(plan);
  CL(clGetCommandQueueInfo, own, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL);
  CL(clGetCommandQueueInfo, own, CL_QUEUE_DEVICE, sizeof(cl_device_id), &id, NULL);
}

static void *new_stream(void) { return MAKE(clCreateCommandQueue, context, id, 0); }

static void delete_stream(void *stream) { CL(clReleaseCommandQueue, stream); }

static void finish(void *stream) { CL(clFinish, stream); }

static void *keep_gate(void *closed) {
  gate_wait(closed);
  CL(clSetUserEventStatus, ((gate *)closed)->event, CL_COMPLETE);
  return NULL;
}

static void hold(void *stream, gate *closed) {
  cl_event event = closed->event = MAKE(clCreateUserEvent, context);
  CL(clEnqueueBarrierWithWaitList, stream, 1, &event, NULL);
  caller_require(pthread_create(&closed->keeper, NULL, keep_gate, closed), "pthread_create");
}

static void end_hold(gate *passed) {
  pthread_join(passed->keeper, NULL);
  CL(clReleaseEvent, passed->event);
}

static void *new_buffer(size_t size, bool is_part) {
  if (!is_part) return MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE, size, NULL);
  cl_mem whole = new_buffer(size + 2 * (size_t)PART_OFFSET, false);
  cl_buffer_region region = {PART_OFFSET, size};
  cl_mem part = MAKE(clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region);
  CL(clReleaseMemObject, whole);
  return part;
}

static void delete_buffer(void *buffer, bool is_part UNUSED) { CL(clReleaseMemObject, buffer); }

/* OpenCL queues copies of any host memory. */
static void *pin(size_t size) {
  static void *volatile blocks[MAX_PINNED];
  static _Atomic int count;
  int index = count++;
  caller_require(index >= MAX_PINNED, "pin");
  return blocks[index] = made(malloc(size), "malloc");
}

static void queue_write(void *stream, void *buffer, const void *pinned, size_t size) {
  CL(clEnqueueWriteBuffer, stream, buffer, CL_FALSE, 0, size, pinned, 0, NULL, NULL);
}

static void queue_read(void *stream, void *pinned, void *buffer, size_t size) {
  CL(clEnqueueReadBuffer, stream, buffer, CL_FALSE, 0, size, pinned, 0, NULL, NULL);
}

static void offer(void (*check)(void *, TF_Code, const char *), void *queue, const char *phrase) {
  check(queue, TF_INVALID_ARGUMENT, phrase);
  delete_stream(queue);
}

static void offer_bad_streams(void (*check)(void *, TF_Code, const char *)) {
  cl_context other = MAKE(clCreateContext, NULL, 1, &id, NULL, NULL);
  offer(check, MAKE(clCreateCommandQueue, other, id, 0), "of another context");
  CL(clReleaseContext, other);

  cl_command_queue_properties properties;
  CL(clGetDeviceInfo, id, CL_DEVICE_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
  if ((properties &= CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE))
    offer(check, MAKE(clCreateCommandQueue, context, id, properties), "out of order");

  cl_device_id ids[64];
  size_t size;
  CL(clGetContextInfo, context, CL_CONTEXT_DEVICES, sizeof ids, ids, &size);
  if (size > sizeof(cl_device_id))
    offer(check, MAKE(clCreateCommandQueue, context, ids[ids[0] == id], 0), "of another device");
}

const gpu_caller opencl_caller = {start, new_stream,  delete_stream, finish,
                                  hold,  end_hold,    new_buffer,    delete_buffer,
                                  pin,   queue_write, queue_read,    offer_bad_streams};
#else
const gpu_caller opencl_caller = {0};
#endif
