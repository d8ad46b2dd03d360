/* The CPU's engines for convolution and pooling. */
#ifndef OPYARD_DEVICES_CPU_NN_WINDOW_H
#define OPYARD_DEVICES_CPU_NN_WINDOW_H

#include "devices/cpu/linalg/packed.h"
#include "devices/cpu/workspace.h"
#include "ops/nn/window.h"

/* Images and output have their channels last, and are of `dtype`, which is not a 16-bit float. Only
 * the images of a max pooling may be empty. */
typedef struct window_job {
  window_op op;
  TF_DataType dtype;
  window_geometry geometry;
  const void *images;
  const void *filter;          /* depth, height, width, a group's input channels, output channels */
  const packed_matrix *packed; /* that `filter` lies in, or NULL */
  void *output;
  const struct matrix_source *source; /* in place of the images, under a window of one pixel */
  /* For a transposed convolution, the geometry is that of the one that it undoes. So the images
   * have the shape of that one's output, and the output that of its input. */
  bool is_transposed;
} window_job;

/* Sets the filter to the elements of a tensor that is packed, or has the job's type. */
static inline void window_set_filter(window_job *job, const TF_Tensor *filter) {
  job->packed = packed_matrix_of(filter);
  job->filter = job->packed ? job->packed->elements : tensor_data(filter);
}
/* The same for any tensor. Fails the op if memory runs out. */
void window_read_filter(workspace *space, window_job *job, const TF_Tensor *filter);

/* As the functions of workspace.h that they are named after, but with the channels last. */
const void *window_read(workspace *space, const window_attrs *attrs, const TF_Tensor *input);
void *window_result(workspace *space, const window_attrs *attrs, TF_Tensor *output);
void window_write(workspace *space, const window_attrs *attrs, const void *result,
                  TF_Tensor *output);

/* For a job whose output has the shape of the geometry's input: sets it to zeros. */
void window_clear_result(TF_OpKernelContext *context, const window_job *job);

void pooling_run(TF_OpKernelContext *context, const window_job *job);

/* The work, as threads.h counts it, for all channels of one pixel of the output. */
static inline int64_t window_pixel_work(const window_job *job) {
  const window_geometry *geometry = &job->geometry;
  int64_t size = (int64_t)dtype_size(job->dtype), work;
  if (window_is_pooling(job->op)) {
    const window_axis *y = &geometry->y, *x = &geometry->x;
    int64_t taps =
        (y->taps < y->input ? y->taps : y->input) * (x->taps < x->input ? x->taps : x->input);
    work = taps * geometry->channels;
  } else {
    work = window_filter_count(geometry);
  }
  return work + (geometry->channels + geometry->output_channels) * size;
}

#endif
