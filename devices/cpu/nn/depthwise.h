/* A depthwise convolution filters each channel by itself, so its vectors run along the channels.
 *
 * A step does a few pixels of one line, which share the weights and most of their inputs. It reads
 * those through a table of addresses, in which the padding is zeros. Away from the sides, one table
 * serves for several steps. */
#ifndef OPYARD_DEVICES_CPU_NN_DEPTHWISE_H
#define OPYARD_DEVICES_CPU_NN_DEPTHWISE_H

#include "devices/cpu/linalg/epilogue.h"
#include "devices/cpu/nn/window.h"

/* Whether this is the faster way for a convolution that has a group for each channel. */
bool depthwise_suits(const window_job *job);
/* Fails the op if memory runs out. `after` may be NULL. */
void depthwise_run(TF_OpKernelContext *context, const window_job *window, const epilogue *after);

/* depthwise_loops.c */

/* With these, the sums and a row of seven weights fill 16 registers. */
enum { DEPTHWISE_LONG_STEP = 7, DEPTHWISE_SHORT_STEP = 4 };

/* The window is cut into runs of taps. A run reads inputs that are next to each other in a line. */
typedef struct depthwise_step {
  const void *const *sources; /* for each run, its inputs for all pixels of the step */
  int64_t runs, channels;
  const void *weights;
  void *output;
  int pixels; /* to write; a step that is not full computes more */
  /* It is done this many times, each with the sources so many elements further on. */
  int64_t repeats, source_advance;
  scaling scaling;
  /* Where the next line's new inputs for these pixels are, or NULL. A step jumps from pixel to
   * pixel, which the processor does not foresee, so it fetches those and its outputs ahead. */
  const char *ahead;
} depthwise_step;

typedef struct depthwise_loops {
  /* The length of a run, and how far apart the first inputs of two pixels are in its table. */
  int taps, stride;
  void (*long_step)(const depthwise_step *step), (*short_step)(const depthwise_step *step);
} depthwise_loops;

const depthwise_loops *depthwise_loops_for(TF_DataType dtype, const window_axis *x,
                                           int64_t channels);

/* For a caller that has its own threads, and a job with as many channels in as out. */

typedef struct depthwise_method {
  const window_job *window;
  const depthwise_loops *loops;
  int64_t most_repeats;
  size_t zero_bytes, table_bytes; /* multiples of MEM_ALIGNMENT */
  const void *zeros;              /* set by the caller */
} depthwise_method;

depthwise_method depthwise_choose_method(const window_job *window);

/* The pixels from `begin` to `end - 1` of line `y` of one image's output. */
typedef struct depthwise_line {
  const void *image; /* line `i` of the input is this one's line `i % ring` */
  int64_t ring;
  int64_t y, begin, end;
  void *output;       /* of pixel `begin` */
  scaling scaling;    /* from there on */
  bool fetches_ahead; /* for a whole image that is unlikely to be in a near cache */
} depthwise_line;

void depthwise_run_line(const depthwise_method *self, const depthwise_line *line, void *table);

#endif
