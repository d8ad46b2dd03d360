/* The loops of loops.h, for one type and one width of vector. See simd_levels.inc. */
#include "devices/cpu/vector.inc"

/* The sums take 24 of AVX-512's 32 registers, and otherwise 12 of 16. */
#define PANEL_VECTORS (VECTOR_BYTES == 64 ? 4 : 2)

static VECTOR_TARGET NOINLINE void VECTORED(store)(ELEMENT *to, const ELEMENT *sums, int64_t count,
                                                   bool adds) {
  if (adds)
    for (int64_t j = 0; j < count; j++) to[j] += sums[j];
  else
    memcpy(to, sums, (size_t)count * sizeof *to);
}

VECTOR_INLINE void VECTORED(add_outer_product)(VECTOR (*sums)[PANEL_VECTORS],
                                               const ELEMENT *const *a, int64_t k,
                                               const ELEMENT *b_row, ELEMENT *copy, bool copies,
                                               int rows, int vectors) {
  VECTOR row[PANEL_VECTORS];
  UNROLLED for (int v = 0; v < vectors; v++) {
    row[v] = AT(b_row + v * LANES);
    if (copies) AT(copy + (k * PANEL_VECTORS + v) * LANES) = row[v];
  }
  UNROLLED for (int i = 0; i < rows; i++) {
    VECTOR repeated = REPEATED(a[i][k]);
    UNROLLED for (int v = 0; v < vectors; v++) {
      sums[i][v] = MULTIPLY_ADD(sums[i][v], repeated, row[v]);
    }
  }
}

/* Of a row's last vector, only `last_lanes` lanes are in memory. */
VECTOR_INLINE void VECTORED(add_rows)(VECTOR (*sums)[PANEL_VECTORS], const ELEMENT *from,
                                      int64_t stride, int rows, int vectors, int64_t last_lanes) {
  UNROLLED for (int i = 0; i < rows; i++) {
    UNROLLED for (int v = 0; v < vectors; v++) {
      sums[i][v] += LOAD_FIRST(from + i * stride + v * LANES, v < vectors - 1 ? LANES : last_lanes);
    }
  }
}

/* Takes a step's sums through the scaling, and to their places. */
VECTOR_INLINE void VECTORED(finish)(const panel_job *job, VECTOR (*sums)[PANEL_VECTORS],
                                    int64_t top, int rows, int vectors, int64_t last_lanes) {
  const int64_t stride = job->product.c_row_stride;
  const scaling *how = &job->scaling;
  ELEMENT *c = (ELEMENT *)job->product.c + top * stride;
  if (job->adds) VECTORED(add_rows)(sums, c, stride, rows, vectors, last_lanes);
  if (IS_FLOAT && how->scales) {
    UNROLLED for (int v = 0; v < vectors; v++) {
      int64_t lanes = v < vectors - 1 ? LANES : last_lanes;
      VECTOR scale = LOAD_FIRST((const void *)(how->scales + v * LANES), lanes);
      VECTOR offset = LOAD_FIRST((const void *)(how->offsets + v * LANES), lanes);
      UNROLLED for (int i = 0; i < rows; i++) sums[i][v] = SCALED(sums[i][v], scale, offset);
    }
    if (how->residual)
      VECTORED(add_rows)(sums, (const void *)(how->residual + top * stride), stride, rows,
                         vectors, last_lanes);
    if (how->clamps) {
      VECTOR least = REPEATED(how->least), most = REPEATED(how->most);
      UNROLLED for (int i = 0; i < rows; i++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
          sums[i][v] = AT_MOST(AT_LEAST(sums[i][v], least), most);
        }
      }
    }
  }
  UNROLLED for (int i = 0; i < rows; i++) {
    UNROLLED for (int v = 0; v < vectors; v++) {
      STORE_FIRST(c + i * stride + v * LANES, v < vectors - 1 ? LANES : last_lanes, sums[i][v]);
    }
  }
}

/* The same, out of line, for a panel whose last vector is not full. */
static VECTOR_TARGET NOINLINE void VECTORED(finish_ragged)(const panel_job *job,
                                                           VECTOR (*sums)[PANEL_VECTORS],
                                                           int64_t top, int rows) {
  const int64_t columns = job->product.sizes.columns, last_lanes = (columns - 1) % LANES + 1;
  for (int i = 0; i < rows; i++) {
    if (columns <= LANES) VECTORED(finish)(job, sums + i, top + i, 1, 1, last_lanes);
#if PANEL_VECTORS == 4
    else if (columns <= 2 * LANES)
      VECTORED(finish)(job, sums + i, top + i, 1, 2, last_lanes);
    else if (columns <= 3 * LANES)
      VECTORED(finish)(job, sums + i, top + i, 1, 3, last_lanes);
#endif
    else
      VECTORED(finish)(job, sums + i, top + i, 1, PANEL_VECTORS, last_lanes);
  }
}

/* Takes `rows` rows of `a`, from `top` on, through a panel that is `vectors` wide. Those two and
 * the flags are constants, so the sums stay in registers. */
VECTOR_SPECIALIZED void VECTORED(step)(const panel_job *job, int64_t top, int rows, int vectors,
                                       bool copies, bool has_segments) {
  const product *self = &job->product;
  bool reads_copy = job->copy && !copies;
  const ELEMENT *a[PANEL_STEP_ROWS], *b = reads_copy ? job->copy : self->b;
  int64_t b_stride = reads_copy ? PANEL_VECTORS * LANES : self->b_strides.row;
  VECTOR sums[PANEL_STEP_ROWS][PANEL_VECTORS];
  ELEMENT *copy = job->copy;
  UNROLLED for (int i = 0; i < rows; i++) {
    UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = (VECTOR){0};
  }

  int64_t depth = self->sizes.depth, length = has_segments ? job->segment : depth;
  uint64_t pace = job->pace, ahead = (uint64_t)(top / PANEL_STEP_ROWS * (depth / 4)) * pace;
  for (int64_t first = top;; first += self->sizes.rows) {
    if (has_segments) {
      UNROLLED for (int i = 0; i < rows; i++) a[i] = job->segments[first + i];
    } else {
      UNROLLED for (int i = 0; i < rows; i++) a[i] =
          (const ELEMENT *)self->a + (top + i) * self->a_strides.row;
    }
    /* Four at a time, the loop's own instructions hardly count beside the multiplications. */
    int64_t k = 0;
    for (; IS_FLOAT && rows >= 4 && k + 4 <= length; k += 4, ahead += pace) {
      uintptr_t row = job->upcoming + ahead / PANEL_PACE_UNIT * job->upcoming_row_bytes;
      UNROLLED for (int i = 0; i < PANEL_VECTORS * VECTOR_BYTES; i += CACHE_LINE) {
        __builtin_prefetch((const void *)(row + i), 0, 2);
      }
      UNROLLED for (int i = 0; i < 4; i++, b += b_stride) {
        VECTORED(add_outer_product)(sums, a, k + i, b, copy, copies, rows, vectors);
      }
    }
    for (; k < length; k++, b += b_stride)
      VECTORED(add_outer_product)(sums, a, k, b, copy, copies, rows, vectors);
    if (!has_segments || (depth -= length) == 0) break;
    if (copies) copy += length * PANEL_VECTORS * LANES;
  }

  if (LIKELY(self->sizes.columns == vectors * LANES)) {
    VECTORED(finish)(job, sums, top, rows, vectors, LANES);
    return;
  }
  VECTOR spilled[PANEL_STEP_ROWS][PANEL_VECTORS];
  UNROLLED for (int i = 0; i < rows; i++) {
    UNROLLED for (int v = 0; v < vectors; v++) spilled[i][v] = sums[i][v];
  }
  VECTORED(finish_ragged)(job, spilled, top, rows);
}

/* A step of fewer than four rows waits for its own additions, so the last rows are shared out. Only
 * the type that models use is worth the code for that. */
VECTOR_INLINE void VECTORED(steps)(const panel_job *job, int vectors, bool has_segments) {
  int64_t top = 0, rows = job->product.sizes.rows;
  if (job->copy) {
    VECTORED(step)(job, 0, PANEL_STEP_ROWS, vectors, true, has_segments);
    top = PANEL_STEP_ROWS;
  }
  int64_t whole_end = rows - (rows - top) % PANEL_STEP_ROWS;
  if (IS_FLOAT && whole_end > top && (rows - whole_end == 1 || rows - whole_end == 2))
    whole_end -= PANEL_STEP_ROWS;
  for (; top < whole_end; top += PANEL_STEP_ROWS)
    VECTORED(step)(job, top, PANEL_STEP_ROWS, vectors, false, has_segments);
  if (IS_FLOAT && rows - top == 5) {
    VECTORED(step)(job, top, 5, vectors, false, has_segments);
    return;
  }
  for (; IS_FLOAT && top + 4 <= rows; top += 4)
    VECTORED(step)(job, top, 4, vectors, false, has_segments);
  if (top + 3 <= rows) {
    VECTORED(step)(job, top, 3, vectors, false, has_segments);
    top += 3;
  }
  for (; top < rows; top++) VECTORED(step)(job, top, 1, vectors, false, has_segments);
}

VECTOR_INLINE void VECTORED(any_panel)(const panel_job *job, bool has_segments) {
  int64_t columns = job->product.sizes.columns;
  if (columns <= LANES) VECTORED(steps)(job, 1, has_segments);
#if PANEL_VECTORS == 4
  else if (columns <= 2 * LANES)
    VECTORED(steps)(job, 2, has_segments);
  else if (columns <= 3 * LANES)
    VECTORED(steps)(job, 3, has_segments);
#endif
  else
    VECTORED(steps)(job, PANEL_VECTORS, has_segments);
}

/* These are apart, since a shallow product would feel the loop over segments. */
static VECTOR_TARGET void VECTORED(panel)(const panel_job *job) { VECTORED(any_panel)(job, false); }
static VECTOR_TARGET void VECTORED(segmented_panel)(const panel_job *job) {
  VECTORED(any_panel)(job, true);
}

static VECTOR_TARGET void VECTORED(dots)(const product *self, bool adds) {
  const matmul_sizes n = self->sizes;
  for (int64_t i = 0; i < n.rows; i++) {
    for (int64_t j = 0; j < n.columns; j++) {
      const ELEMENT *a = (const ELEMENT *)self->a + i * self->a_strides.row;
      const ELEMENT *b = (const ELEMENT *)self->b + j * self->b_strides.column;
      VECTOR even = {0}, odd = {0};
      int64_t k = 0;
      for (; k + 2 * LANES <= n.depth; k += 2 * LANES) {
        even += AT(a + k) * AT(b + k);
        odd += AT(a + k + LANES) * AT(b + k + LANES);
      }
      ELEMENT sum = 0, *to = (ELEMENT *)self->c + i * self->c_row_stride + j;
      NOT_UNROLLED for (; k < n.depth; k++) sum += a[k] * b[k];
      even += odd;
      for (int lane = 0; lane < LANES; lane++) sum += even[lane];
      *to = adds ? *to + sum : sum;
    }
  }
}

/* Adds up multiples of the rows of `b`, four at a time. */
static VECTOR_TARGET void VECTORED(rows)(const product *self, bool adds) {
  const int64_t depth = self->sizes.depth, width = self->sizes.columns;
  const int64_t step = self->a_strides.column, row = self->b_strides.row;
  const ELEMENT *a = self->a, *b = self->b;
  ELEMENT sums[ROWS_LOOP_MAX_COLUMNS];
  memset(sums, 0, (size_t)width * sizeof *sums);
  int64_t k = 0;
  for (; k + 4 <= depth; k += 4) {
    ELEMENT w = a[k * step], x = a[(k + 1) * step], y = a[(k + 2) * step], z = a[(k + 3) * step];
    const ELEMENT *from = b + k * row;
    SIMD_LOOP for (int64_t j = 0; j < width; j++) {
      sums[j] =
          sums[j] + w * from[j] + x * from[row + j] + y * from[2 * row + j] + z * from[3 * row + j];
    }
  }
  for (; k < depth; k++) {
    SIMD_LOOP for (int64_t j = 0; j < width; j++) sums[j] += a[k * step] * b[k * row + j];
  }
  VECTORED(store)(self->c, sums, width, adds);
}

/* The columns from `left` on, in `panels` panels. */
VECTOR_INLINE void VECTORED(packed_columns)(const product *self,
                                                                 int64_t panel_stride, bool adds,
                                                                 int64_t left, int panels) {
  const int64_t step = self->a_strides.column, width = PANEL_VECTORS * LANES;
  const ELEMENT *a = self->a, *b = (const ELEMENT *)self->b + left / width * panel_stride;
  VECTOR sums[ROW_VECTORS], results[ROW_VECTORS];
  UNROLLED for (int v = 0; v < panels * PANEL_VECTORS; v++) sums[v] = (VECTOR){0};
  for (int64_t k = 0; k < self->sizes.depth; k++, b += width) {
    VECTOR repeated = REPEATED(a[k * step]);
    UNROLLED for (int v = 0; v < panels * PANEL_VECTORS; v++) {
      sums[v] += repeated * AT(b + v / PANEL_VECTORS * panel_stride + v % PANEL_VECTORS * LANES);
    }
  }
  UNROLLED for (int v = 0; v < panels * PANEL_VECTORS; v++) results[v] = sums[v];
  int64_t count = self->sizes.columns - left;
  if (count > panels * width) count = panels * width;
  VECTORED(store)((ELEMENT *)self->c + left, (ELEMENT *)results, count, adds);
}

static VECTOR_TARGET void VECTORED(packed_rows)(const product *self, int64_t panel_stride,
                                                bool adds) {
  const int64_t width = PANEL_VECTORS * LANES, span = ROW_VECTORS * LANES;
  int64_t left = 0;
  for (; left + span - width < self->sizes.columns; left += span)
    VECTORED(packed_columns)(self, panel_stride, adds, left, ROW_VECTORS / PANEL_VECTORS);
  for (; left < self->sizes.columns; left += width)
    VECTORED(packed_columns)(self, panel_stride, adds, left, 1);
}

/* It has no use for vectors, so the narrowest version serves every width. */
#if VECTOR_BYTES == 16
static void VECTORED(elements)(const product *self, bool adds) {
  for (int64_t i = 0; i < self->sizes.rows; i++) {
    for (int64_t j = 0; j < self->sizes.columns; j++) {
      const ELEMENT *a = (const ELEMENT *)self->a + i * self->a_strides.row;
      const ELEMENT *b = (const ELEMENT *)self->b + j * self->b_strides.column;
      ELEMENT sum = 0, *to = (ELEMENT *)self->c + i * self->c_row_stride + j;
      NOT_UNROLLED for (int64_t k = 0; k < self->sizes.depth; k++) {
        sum += a[k * self->a_strides.column] * b[k * self->b_strides.row];
      }
      *to = adds ? *to + sum : sum;
    }
  }
}
#endif

static const product_loops VECTORED(loops) = {
    .vector_bytes = VECTOR_BYTES,
    .panel_bytes = PANEL_VECTORS * VECTOR_BYTES,
    .panel = VECTORED(panel),
    .segmented_panel = IS_FLOAT ? VECTORED(segmented_panel) : NULL,
    .dots = VECTORED(dots),
    .rows = VECTORED(rows),
    .elements = SIMD_NAME(elements, ELEMENT, 16),
    .packed_rows = VECTORED(packed_rows)};

#undef PANEL_VECTORS
