/* Queues and events. A stream is a cl_command_queue, and a fence is a cl_event. */
#include "devices/gpu/opencl/device.h"

#define QUERY(queue, what, Type, into) \
  opencl.GetCommandQueueInfo(queue, what, sizeof(Type), &(into), NULL)

/* In the child of a fork, this gives the error that a call with the device's queue would. */
static TF_Code require_driver(device *base, const char *action, TF_Status *status) {
  return opencl_device_of(base)->queue ? TF_OK
                                       : opencl_fail(CL_INVALID_COMMAND_QUEUE, action, status);
}

static TF_Code accept_queue(device *base, void *queue, TF_Status *status) {
  const opencl_device *self = opencl_device_of(base);
  STATUS_RETURN_IF_ERROR(require_driver(base, "use the queue", status));
  cl_context context;
  cl_device_id id;
  cl_command_queue_properties properties;
  if (QUERY(queue, CL_QUEUE_CONTEXT, cl_context, context) ||
      QUERY(queue, CL_QUEUE_DEVICE, cl_device_id, id) ||
      QUERY(queue, CL_QUEUE_PROPERTIES, cl_command_queue_properties, properties))
    return status_invalid(status, "the stream is no cl_command_queue");
  if (context != self->platform->context || id != self->id)
    return status_invalid(status,
                          "the queue is of another %s than %s. Make it with the context and device "
                          "of the queue that opyard_plan_stream gives",
                          context != self->platform->context ? "context" : "device",
                          base->name.canonical);
  if (!(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)) return TF_OK;
  return status_invalid(status, "the queue runs its commands out of order, but must be in order");
}

/* Another queue can wait for an event only once its own is flushed. */
static TF_Code mark(device *base, void *queue, void **fence, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(require_driver(base, "mark its queue", status));
  cl_event end;
  STATUS_RETURN_IF_ERROR(
      opencl_check(OPENCL_RETRY(base, opencl.EnqueueMarkerWithWaitList(queue, 0, NULL, &end)),
                   "mark its queue", status));
  if (*fence) opencl.ReleaseEvent(*fence);
  *fence = end;
  return opencl_check(opencl_without_retry(base, opencl.Flush(queue)), "mark its queue", status);
}

/* A command that has failed has a negative state. */
static bool has_passed(device *base UNUSED, void *fence) {
  cl_int state;
  return opencl.GetEventInfo(fence, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state,
                             NULL) == CL_SUCCESS &&
         state <= CL_COMPLETE;
}

/* To wait for a command that has failed would pass its failure on to this queue. */
static TF_Code queue_wait(device *base, void *queue, void *fence, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(require_driver(base, "wait for another queue", status));
  if (has_passed(base, fence)) return TF_OK;
  return opencl_check(
      OPENCL_RETRY(base, opencl.EnqueueBarrierWithWaitList(queue, 1, &(cl_event){fence}, NULL)),
      "wait for another queue", status);
}

static TF_Code await(device *base, void *fence, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(require_driver(base, "finish the queued work", status));
  return opencl_check(opencl_without_retry(base, opencl.WaitForEvents(1, &(cl_event){fence})),
                      "finish the queued work", status);
}

static TF_Code finish(device *base, void *queue, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(require_driver(base, "finish the queued work", status));
  return opencl_check(opencl_without_retry(base, opencl.Finish(queue)), "finish the queued work",
                      status);
}

const gpu_stream_calls opencl_stream_calls = {accept_queue, mark,  queue_wait,
                                              has_passed,   await, finish};
