/* Copies and waits on a plugged device. */
#include "devices/pluggable/pluggable.h"

TF_Code pluggable_check(const char *function, TF_Status *outcome, TF_Status *status) {
  TF_Code code = outcome->code;
  if (UNLIKELY(code != TF_OK)) {
    status_copy(status, outcome);
    status_prefix(status, "the plug-in's %s failed: ", function);
  }
  status_destroy(outcome);
  return code;
}

TF_Code pluggable_drain(pluggable_device *self, TF_Status *status) {
  const SP_StreamExecutor *executor = self->executor;
  if (executor->block_host_until_done)
    return PLUGGABLE_CALL(executor, block_host_until_done, status, &self->handle, self->stream);
  SP_Event end = NULL;
  STATUS_RETURN_IF_ERROR(PLUGGABLE_CALL(executor, create_event, status, &self->handle, &end));
  TF_Code code = PLUGGABLE_CALL(executor, record_event, status, &self->handle, self->stream, end);
  if (code == TF_OK)
    code = PLUGGABLE_CALL(executor, block_host_for_event, status, &self->handle, end);
  executor->destroy_event(&self->handle, end);
  return code;
}

static TF_Code synchronize(device *base, TF_Status *status) {
  pluggable_device *self = pluggable_device_of(base);
  STATUS_RETURN_IF_ERROR(pluggable_reclaim(base, status));
  TF_Status outcome = {0};
  self->executor->get_stream_status(&self->handle, self->stream, &outcome);
  /* That is a plug-in's way to say that it cannot tell. */
  if (outcome.code == TF_UNIMPLEMENTED) status_clear(&outcome);
  return pluggable_check("stream", &outcome, status);
}

/* This too goes on the stream: a pooled block may still be in the use of earlier work. */
static TF_Code copy_in(device *base, void *to, const void *from, size_t size, TF_Status *status) {
  pluggable_device *self = pluggable_device_of(base);
  SP_DeviceMemoryBase target = pluggable_describe_memory(self, to, size);
  STATUS_RETURN_IF_ERROR(PLUGGABLE_CALL(self->executor, memcpy_htod, status, &self->handle,
                                        self->stream, &target, from, size));
  return synchronize(base, status);
}

static TF_Code copy_out(device *base, void *to, void *from, size_t size, TF_Status *status) {
  pluggable_device *self = pluggable_device_of(base);
  SP_DeviceMemoryBase source = pluggable_describe_memory(self, from, size);
  STATUS_RETURN_IF_ERROR(PLUGGABLE_CALL(self->executor, memcpy_dtoh, status, &self->handle,
                                        self->stream, to, &source, size));
  return synchronize(base, status);
}

static TF_Code follow(pluggable_device *self, pluggable_device *leader, TF_Status *status) {
  return PLUGGABLE_CALL(self->executor, create_stream_dependency, status, &self->handle,
                        self->stream, leader->stream);
}

/* The copy runs on the source's stream: after the work that makes `from`, and before any that
 * overwrites it. It waits for the last user of a pooled `to`, and the target then waits for it. */
static TF_Code copy_across(device *base, void *to, device *source_base, void *from, size_t size,
                           TF_Status *status) {
  pluggable_device *target = pluggable_device_of(base), *source = pluggable_device_of(source_base);
  SP_DeviceMemoryBase to_memory = pluggable_describe_memory(target, to, size);
  SP_DeviceMemoryBase from_memory = pluggable_describe_memory(source, from, size);
  if (target->platform->platform.use_bfc_allocator)
    STATUS_RETURN_IF_ERROR(follow(source, target, status));
  STATUS_RETURN_IF_ERROR(PLUGGABLE_CALL(source->executor, memcpy_dtod, status, &source->handle,
                                        source->stream, &to_memory, &from_memory, size));
  TF_Code code = follow(target, source, status);
  if (code != TF_OK) pluggable_drain(source, NULL); /* `to` is about to be deallocated */
  return code;
}

device_driver pluggable_driver(const pluggable_platform *platform) {
  return (device_driver){.name = platform->platform.name,
                         .allocate = pluggable_allocate,
                         .deallocate = heap_deallocate,
                         .copy_in = copy_in,
                         .copy_out = copy_out,
                         .copy_across = platform->executor.memcpy_dtod ? copy_across : NULL,
                         .synchronize = synchronize};
}
