/* Buffers, and copies of them. */
#include "devices/gpu/opencl/device.h"

static TF_Code synchronize(device *base, TF_Status *status) {
  return opencl_stream_calls.finish(base, opencl_queue(base), status);
}

static TF_Code allocate(device *base, size_t size, void **out_block, TF_Status *status) {
  unsigned long long most = opencl_device_of(base)->max_buffer_bytes;
  if (size <= most) return gpu_allocate(base, size, out_block, status);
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

/* OpenCL keeps a buffer until the work of all queues is done with it. The wait is so that the
 * memory is free for what comes next. */
static void release(device *base, void *block) {
  opencl.Finish(opencl_device_of(base)->queue);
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

/* On a queue of its own, so as to wait for no other work. The buffer lasts for good. */
static cl_int map_staging(opencl_device *self, size_t size, void **out_pinned) {
  if (!self->queue) return CL_INVALID_COMMAND_QUEUE;
  cl_context context = self->platform->context;
  cl_int error;
  cl_command_queue queue = opencl.CreateCommandQueue(context, self->id, 0, &error);
  if (error != CL_SUCCESS) return error;
  cl_mem buffer = opencl.CreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, size, NULL, &error);
  if (error == CL_SUCCESS) {
    *out_pinned = opencl.EnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE, 0, size, 0, NULL,
                                          NULL, &error);
    if (error != CL_SUCCESS) opencl.ReleaseMemObject(buffer);
  }
  opencl.ReleaseCommandQueue(queue);
  return error;
}

static TF_Code pin(device *base, size_t size, void **out_pinned, TF_Status *status) {
  return opencl_check(OPENCL_RETRY(base, map_staging(opencl_device_of(base), size, out_pinned)),
                      "pin memory for copies", status);
}

static TF_Code write_pinned(device *base, void *block, size_t offset, const void *pinned,
                            size_t size, TF_Status *status) {
  cl_command_queue queue = opencl_queue(base);
  cl_int error = OPENCL_RETRY(
      base, opencl.EnqueueWriteBuffer(queue, block, CL_FALSE, offset, size, pinned, 0, NULL, NULL));
  if (error == CL_SUCCESS) error = opencl_submit(base, queue);
  return opencl_check(error, "copy a tensor to the device", status);
}

/* The wait is a call of its own, so that an earlier command's failure is not retried away. */
static TF_Code copy_out(device *base, void *to, void *from, size_t size, TF_Status *status) {
  cl_event copied;
  cl_int error = OPENCL_RETRY(base, opencl.EnqueueReadBuffer(opencl_queue(base), from, CL_FALSE, 0,
                                                             size, to, 0, NULL, &copied));
  STATUS_RETURN_IF_ERROR(opencl_check(error, "copy a tensor to the host", status));
  TF_Code code = opencl_stream_calls.await(base, copied, status);
  if (code != TF_OK) opencl.Finish(opencl_queue(base)); /* `to` is about to be freed */
  opencl.ReleaseEvent(copied);
  return code;
}

static TF_Code copy_within(device *base, void *to, size_t to_offset, void *from, size_t from_offset,
                           size_t size, TF_Status *status) {
  cl_command_queue queue = opencl_queue(base);
  cl_int error = OPENCL_RETRY(
      base, opencl.EnqueueCopyBuffer(queue, from, to, from_offset, to_offset, size, 0, NULL, NULL));
  if (error == CL_SUCCESS) error = opencl_submit(base, queue);
  return opencl_check(error, "copy a tensor", status);
}

static TF_Code check_range(cl_mem memory, size_t offset, size_t size, TF_Status *status) {
  size_t room = 0;
  STATUS_RETURN_IF_ERROR(
      opencl_check(opencl.GetMemObjectInfo(memory, CL_MEM_SIZE, sizeof room, &room, NULL),
                   "measure the buffer", status));
  if (offset <= room && size <= room - offset) return TF_OK;
  return status_invalid(status,
                        "its %zu bytes from byte_offset %zu do not fit in its cl_mem of %zu", size,
                        offset, room);
}

static void release_part(void *span, size_t size UNUSED, void *base) { release_span(base, span); }

static TF_Code open_part(device *base, void *memory, size_t offset, size_t size, bool is_read,
                         storage **out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(check_range(memory, offset, size, status));
  bool is_aligned = device_can_span(base, offset);
  void *part = NULL;
  STATUS_RETURN_IF_ERROR(is_aligned ? make_span(base, memory, offset, size, &part, status)
                                    : allocate(base, size, &part, status));
  storage *bytes = storage_wrap(part, size, is_aligned ? release_part : gpu_deallocate, base);
  if (!bytes) return status_no_memory(status);
  TF_Code code =
      is_read && !is_aligned ? copy_within(base, part, 0, memory, offset, size, status) : TF_OK;
  if (code == TF_OK)
    *out = bytes;
  else
    storage_release(bytes);
  return code;
}

static cl_int queue_copy(device *source, void *from, void *to, size_t size, cl_event vacated,
                         cl_event *out_copied) {
  return OPENCL_RETRY(source, opencl.EnqueueCopyBuffer(opencl_queue(source), from, to, 0, 0, size,
                                                       1, &vacated, out_copied));
}

/* The source's queue copies, once the target's is done with the block `to`. Then the target's
 * queue waits for that. */
static TF_Code copy_across(device *base, void *to, device *source, void *from, size_t size,
                           TF_Status *status) {
  void *vacated = NULL;
  cl_event copied = NULL;
  TF_Code code;
  STATUS_TRY(opencl_stream_calls.mark(base, opencl_queue(base), &vacated, status));
  /* The driver may look for room on either device. */
  cl_int error = OPENCL_RETRY(base, queue_copy(source, from, to, size, vacated, &copied));
  if (error == CL_SUCCESS) error = opencl_submit(source, opencl_queue(source));
  if (error == CL_SUCCESS)
    error = OPENCL_RETRY(base, opencl.EnqueueMigrateMemObjects(opencl_queue(base), 1, &(cl_mem){to},
                                                               0, 1, &copied, NULL));
  if (error != CL_SUCCESS) opencl.Finish(opencl_queue(source)); /* `to` is about to be reused */
  code = opencl_check(error, "copy a tensor between devices", status);
done:
  if (vacated) opencl.ReleaseEvent(vacated);
  if (copied) opencl.ReleaseEvent(copied);
  return code;
}

const gpu_memory_calls opencl_memory_calls = {{obtain, release, NULL}, pin, write_pinned};

const device_driver opencl_memory_driver = {
    .name = "opencl",
    .allocate = allocate,
    .deallocate = gpu_deallocate,
    .copy_in = gpu_upload,
    .copy_out = copy_out,
    .copy_across = copy_across,
    .synchronize = synchronize,
    .make_span = make_span,
    .release_span = release_span,
    .compute = gpu_compute_with_checks,
    .missing_library = opencl_missing_library,
    .begin_on_stream = gpu_begin_on_stream,
    .end_on_stream = gpu_end_on_stream,
    .use_own_stream = gpu_use_own_stream,
    .current_stream = gpu_stream_handle,
    .copy_within = copy_within,
    .open_part = open_part,
};
