/* oneDNN's C API, of the major version that the build found, for the onednn_*.c files. */
#ifndef OPYARD_DEVICES_CPU_ONEDNN_API_H
#define OPYARD_DEVICES_CPU_ONEDNN_API_H

#include <stdbool.h>

#include <oneapi/dnnl/dnnl.h>

#if DNNL_VERSION_MAJOR >= 3
#define ONEDNN_FUNCTIONS_OF_VERSION(X)         \
  X(convolution_forward_primitive_desc_create) \
  X(matmul_primitive_desc_create)              \
  X(memory_desc_create_with_tag)               \
  X(memory_desc_destroy)                       \
  X(pooling_forward_primitive_desc_create)
#else
#define ONEDNN_FUNCTIONS_OF_VERSION(X)     \
  X(dilated_convolution_forward_desc_init) \
  X(matmul_desc_init)                      \
  X(memory_desc_init_by_tag)               \
  X(pooling_forward_desc_init)             \
  X(primitive_desc_create)
#endif

#define ONEDNN_FUNCTIONS(X)             \
  ONEDNN_FUNCTIONS_OF_VERSION(X)        \
  X(engine_create)                      \
  X(memory_create)                      \
  X(memory_desc_equal)                  \
  X(memory_desc_get_size)               \
  X(memory_destroy)                     \
  X(primitive_attr_create)              \
  X(primitive_attr_destroy)             \
  X(primitive_attr_set_scratchpad_mode) \
  X(primitive_create)                   \
  X(primitive_desc_destroy)             \
  X(primitive_desc_query)               \
  X(primitive_desc_query_md)            \
  X(primitive_destroy)                  \
  X(primitive_execute)                  \
  X(reorder_primitive_desc_create)      \
  X(stream_create)                      \
  X(stream_destroy)

#define ONEDNN_MEMBER(name) __typeof__(dnnl_##name) *(name);

typedef struct onednn_api {
  ONEDNN_FUNCTIONS(ONEDNN_MEMBER)
  dnnl_engine_t engine;
} onednn_api;

/* Usable once onednn_open has returned true. */
extern onednn_api onednn;

bool onednn_open(void);

/* Between these two, what the calling thread asks of oneDNN runs on `threads` threads, in the
 * kernels' floating-point mode. */
typedef struct onednn_scope {
  int threads;
  int outer_threads;
  bool changed_modes;
} onednn_scope;

onednn_scope onednn_enter(int threads);
void onednn_leave(onednn_scope scope);

#endif
