/* The innermost loops of a matrix product, for each type of element and each width of vector. */
#ifndef OPYARD_DEVICES_CPU_LINALG_LOOPS_H
#define OPYARD_DEVICES_CPU_LINALG_LOOPS_H

#include "devices/cpu/linalg/epilogue.h"
#include "ops/linalg/product.h"

/* Sets `c` to the product, or adds the product to it. */
typedef void (*product_loop)(const product *self, bool adds);

/* A panel is the few columns of `b` whose sums, for PANEL_STEP_ROWS rows of `a`, fill the vector
 * registers. All rows of `a` pass through one panel while it stays in the cache. */
enum { PANEL_STEP_ROWS = 6, PANEL_PACE_UNIT = 1 << 10 };

/* The rows of `a` and `b` are contiguous, and those of `b` can be read in whole vectors. */
typedef struct panel_job {
  product product;
  bool adds;
  scaling scaling; /* of the sums, after they have been added to `c`; only for floats */
  /* What segmented_panel reads in place of `a`: addresses, as a matrix_source gives them. */
  const void *const *segments;
  int64_t segment; /* the length of each */
  /* If not NULL, the first step copies the panel to here, with rows of the full width, and the
   * others read that. Rows of `b` that lie far apart would push each other out of the cache. */
  void *copy;
  /* The next panel, which need not exist. It is fetched from memory meanwhile, at an even pace,
   * since a burst would stall the loop: `pace` / PANEL_PACE_UNIT of its rows for every four of this
   * one's that a step takes. */
  uintptr_t upcoming;
  uint64_t upcoming_row_bytes, pace;
} panel_job;

enum { ROWS_LOOP_MAX_COLUMNS = 1024 };

/* One row has this many vectors of sums under way, so that no addition waits for the last. */
enum { ROW_VECTORS = 8 };

typedef struct product_loops {
  int vector_bytes, panel_bytes;
  void (*panel)(const panel_job *job);
  void (*segmented_panel)(const panel_job *job); /* NULL for most types */
  product_loop dots;                             /* for contiguous rows of `a` and columns of `b` */
  product_loop rows;     /* for one row of `a`, and contiguous rows of `b` */
  product_loop elements; /* for any strides */
  /* The sums of `rows`, for a packed `b` (packed.h) whose panels are so many elements apart. */
  void (*packed_rows)(const product *self, int64_t panel_stride, bool adds);
} product_loops;

const product_loops *product_loops_for(TF_DataType dtype, simd_level level);

#endif
