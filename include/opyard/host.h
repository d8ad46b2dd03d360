/* What a host program decides for the whole process: memory, log lines and tracing. Include
 * <opyard/opyard.h>, which states the conventions. */
#ifndef OPYARD_HOST_H
#define OPYARD_HOST_H

#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Any thread may call these, and they must not call opyard. No size is 0, and no block NULL. */
typedef struct opyard_allocator {
  size_t struct_size; /* sizeof(opyard_allocator) */
  void *arg;
  /* NULL on failure. `alignment` is that of max_align_t, or 64. */
  void *(*allocate)(void *arg, size_t size, size_t alignment);
  /* As realloc. It gets only blocks with the alignment of max_align_t. */
  void *(*reallocate)(void *arg, void *block, size_t size);
  void (*deallocate)(void *arg, void *block);
} opyard_allocator;

/* Takes all of opyard's host memory from `allocator`, which is copied and must work until the
 * process ends. The exceptions are a long TF_TString's bytes, which TensorFlow's headers free(),
 * and what libc and drivers allocate themselves.
 *
 * It must be the first call, and so has no status: even TF_NewStatus allocates. If the
 * allocator has fork handlers, register those before it.
 * Errors: TF_FAILED_PRECONDITION if opyard has allocated already, or has an allocator;
 * TF_INVALID_ARGUMENT if a function is missing. Nothing changes then. */
TF_CAPI_EXPORT TF_Code opyard_set_allocator(const opyard_allocator *allocator);

typedef enum opyard_log_level { OPYARD_LOG_INFO, OPYARD_LOG_WARNING } opyard_log_level;

/* `line` has no newline or other control character, and lasts for the call. Several threads may
 * call a handler at once. It must not set the handler. */
typedef void (*opyard_log_handler)(void *arg, opyard_log_level level, const char *line);

/* opyard logs only what it is asked to, such as placements. NULL sends the lines to standard error
 * again. When this returns, the earlier handler is no longer running. */
TF_CAPI_EXPORT void opyard_set_log_handler(opyard_log_handler handler, void *arg);

/* Writes every kernel run and every copy between memories to a file that Perfetto opens, until
 * opyard_trace_stop or exit. Events past `max_bytes`, where 0 means 1 GB, are only counted. Setting
 * OPYARD_TRACE to a path does the same, from the first context on, but replaces only a trace.
 * Errors: TF_FAILED_PRECONDITION if a trace is being written; TF_ALREADY_EXISTS if another process
 * is writing one to the file; those of creating the file. */
TF_CAPI_EXPORT TF_Code opyard_trace_start(const char *path, uint64_t max_bytes, TF_Status *status);

/* Completes the file, without waiting for kernels that are queued or running.
 * Errors: TF_FAILED_PRECONDITION if there is no trace; those of writing the file. */
TF_CAPI_EXPORT TF_Code opyard_trace_stop(TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
