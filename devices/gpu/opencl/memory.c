/* Buffers, and copies of them. */
#include "devices/gpu/opencl/device.h"

static cl_command_queue queue_of(device *base) { return opencl_device_of(base)->queue; }

static TF_Code synchronize(device *base, TF_Status *status) {
  return opencl_check(opencl_without_retry(base, opencl.Finish(queue_of(base))),
                      "finish the queued work", status);
}

static TF_Code allocate(device *base, size_t size, void **out_block, TF_Status *status) {
  unsigned long long most = opencl_device_of(base)->max_buffer_bytes;
  if (size <= most) return heap_allocate(base, size, out_block, status);
  return status_set(status, TF_RESOURCE_EXHAUSTED,
                    "a tensor of %zu bytes is too large for %s, whose limit for one is %llu", size,
                    base->name.canonical, most);
}

/* Drivers commit memory only when a buffer is first used, and some never refuse. So it is the
 * heap's limit that makes running out the fault of the op that asked. */
static TF_Code obtain(device *base, size_t size, void **out_block, TF_Status *status) {
  opencl_device *self = opencl_device_of(base);
  if (size > self->max_buffer_bytes) size = self->max_buffer_bytes; /* it was rounded up */
  cl_int error;
  *out_block = opencl.CreateBuffer(self->platform->context, CL_MEM_READ_WRITE, size, NULL, &error);
  return opencl_check(error, "allocate a tensor", status);
}

static void release(device *base, void *block) {
  opencl.Finish(queue_of(base));
  opencl.ReleaseMemObject(block);
}

static cl_int create_sub_buffer(cl_mem whole, const cl_buffer_region *region, void **out_span) {
  cl_int error;
  *out_span = opencl.CreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, region, &error);
  return error;
}

/* A sub-buffer cannot be divided again, so a part of one is made from the buffer behind it. */
static TF_Code make_span(device *base, void *memory, size_t offset, size_t size, void **out_span,
                         TF_Status *status) {
  cl_mem whole = NULL;
  cl_buffer_region region = {0, size};
  cl_int error =
      opencl.GetMemObjectInfo(memory, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &whole, NULL);
  if (error == CL_SUCCESS && whole)
    error = opencl.GetMemObjectInfo(memory, CL_MEM_OFFSET, sizeof(size_t), &region.origin, NULL);
  region.origin += offset;
  if (error == CL_SUCCESS)
    error = OPENCL_RETRY(base, create_sub_buffer(whole ? whole : memory, &region, out_span));
  return opencl_check(error, "make a sub-buffer", status);
}

/* OpenCL keeps it until the queued work is done with it. */
static void release_span(device *base UNUSED, void *span) { opencl.ReleaseMemObject(span); }

static cl_int map_staging(opencl_device *self, size_t size, void **out_pinned) {
  cl_int error;
  self->staging =
      opencl.CreateBuffer(self->platform->context, CL_MEM_ALLOC_HOST_PTR, size, NULL, &error);
  if (error == CL_SUCCESS) {
    *out_pinned = opencl.EnqueueMapBuffer(self->queue, self->staging, CL_TRUE, CL_MAP_WRITE, 0,
                                          size, 0, NULL, NULL, &error);
    if (error != CL_SUCCESS) opencl.ReleaseMemObject(self->staging);
  }
  return error;
}

static TF_Code pin(device *base, size_t size, void **out_pinned, TF_Status *status) {
  return opencl_check(OPENCL_RETRY(base, map_staging(opencl_device_of(base), size, out_pinned)),
                      "pin memory for copies", status);
}

static TF_Code write_pinned(device *base, void *block, size_t offset, const void *pinned,
                            size_t size, TF_Status *status) {
  cl_int error = OPENCL_RETRY(base, opencl.EnqueueWriteBuffer(queue_of(base), block, CL_FALSE,
                                                              offset, size, pinned, 0, NULL, NULL));
  if (error == CL_SUCCESS) error = opencl_submit(opencl_device_of(base));
  return opencl_check(error, "copy a tensor to the device", status);
}

static TF_Code mark(device *base, void **fence, TF_Status *status) {
  cl_event end;
  STATUS_RETURN_IF_ERROR(opencl_check(
      OPENCL_RETRY(base, opencl.EnqueueMarkerWithWaitList(queue_of(base), 0, NULL, &end)),
      "mark its queue", status));
  if (*fence) opencl.ReleaseEvent(*fence);
  *fence = end;
  return opencl_check(opencl_without_retry(base, opencl.Flush(queue_of(base))), "mark its queue",
                      status);
}

static TF_Code await(device *base, void *fence, TF_Status *status) {
  if (!queue_of(base)) return opencl_fail(CL_INVALID_COMMAND_QUEUE, "finish a copy", status);
  return opencl_check(opencl_without_retry(base, opencl.WaitForEvents(1, &(cl_event){fence})),
                      "finish a copy", status);
}

/* The wait is a call of its own, so that an earlier command's failure is not retried away. */
static TF_Code copy_out(device *base, void *to, void *from, size_t size, TF_Status *status) {
  cl_event copied;
  cl_int error = OPENCL_RETRY(base, opencl.EnqueueReadBuffer(queue_of(base), from, CL_FALSE, 0,
                                                             size, to, 0, NULL, &copied));
  STATUS_RETURN_IF_ERROR(opencl_check(error, "copy a tensor to the host", status));
  TF_Code code = await(base, copied, status);
  if (code != TF_OK) opencl.Finish(queue_of(base)); /* `to` is about to be freed */
  opencl.ReleaseEvent(copied);
  return code;
}

static cl_int queue_copy(device *source, void *from, void *to, size_t size, cl_event vacated,
                         cl_event *out_copied) {
  return OPENCL_RETRY(source, opencl.EnqueueCopyBuffer(queue_of(source), from, to, 0, 0, size, 1,
                                                       &vacated, out_copied));
}

/* The source's queue copies, once the target's is done with the block `to`. Then the target's
 * queue waits for that. */
static TF_Code copy_across(device *base, void *to, device *source, void *from, size_t size,
                           TF_Status *status) {
  void *vacated = NULL;
  cl_event copied = NULL;
  TF_Code code;
  STATUS_TRY(mark(base, &vacated, status));
  /* The driver may look for room on either device. */
  cl_int error = OPENCL_RETRY(base, queue_copy(source, from, to, size, vacated, &copied));
  if (error == CL_SUCCESS) error = opencl_submit(opencl_device_of(source));
  if (error == CL_SUCCESS)
    error = OPENCL_RETRY(base, opencl.EnqueueMigrateMemObjects(queue_of(base), 1, &(cl_mem){to}, 0,
                                                               1, &copied, NULL));
  if (error != CL_SUCCESS) opencl.Finish(queue_of(source)); /* `to` is about to be reused */
  code = opencl_check(error, "copy a tensor between devices", status);
done:
  if (vacated) opencl.ReleaseEvent(vacated);
  if (copied) opencl.ReleaseEvent(copied);
  return code;
}

const gpu_memory_calls opencl_memory_calls = {
    {obtain, release, NULL}, pin, write_pinned, mark, await};

const device_driver opencl_memory_driver = {
    .name = "opencl",
    .allocate = allocate,
    .deallocate = heap_deallocate,
    .copy_in = gpu_upload,
    .copy_out = copy_out,
    .copy_across = copy_across,
    .synchronize = synchronize,
    .make_span = make_span,
    .release_span = release_span,
    .compute = gpu_compute_with_checks,
    .missing_library = opencl_missing_library,
};
