/* The loops of loops.h, for one type and one width of vector. See simd_levels.inc. */

typedef ELEMENT VECTORED(vector)
    __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(ELEMENT)), may_alias));
#define VECTOR VECTORED(vector)
#define LANES ((int64_t)(VECTOR_BYTES / sizeof(ELEMENT)))

/* Only the type that models use is worth the extra code that tuning takes. */
#define IS_FLOAT _Generic((ELEMENT)0, float : true, default : false)

/* The sums take 24 of AVX-512's 32 registers, and otherwise 12 of 16. */
#define PANEL_VECTORS (VECTOR_BYTES == 64 ? 4 : 2)

static VECTOR_TARGET NOINLINE void VECTORED(store)(ELEMENT *to, const ELEMENT *sums, int64_t count,
                                                   bool adds) {
  if (adds)
    for (int64_t j = 0; j < count; j++) to[j] += sums[j];
  else
    memcpy(to, sums, (size_t)count * sizeof *to);
}

/* sum + x * y. Given the choice, GCC puts the result in the register of `x` or `y`, and then spends
 * a tenth of the loop on moving sums back. */
static VECTOR_TARGET ALWAYS_INLINE VECTOR VECTORED(multiply_add)(VECTOR sum, VECTOR x, VECTOR y) {
#if VECTOR_BYTES > 16
  if (IS_FLOAT) {
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y));
    return sum;
  }
#endif
  return sum + x * y;
}

static VECTOR_TARGET ALWAYS_INLINE void VECTORED(add_outer_product)(VECTOR (*sums)[PANEL_VECTORS],
                                                                    const ELEMENT *const *a,
                                                                    int64_t k, const ELEMENT *b_row,
                                                                    VECTOR *copy, bool copies,
                                                                    int rows, int vectors) {
  VECTOR row[PANEL_VECTORS];
  UNROLLED for (int v = 0; v < vectors; v++) {
    row[v] = ((const VECTOR *)b_row)[v];
    if (copies) copy[k * PANEL_VECTORS + v] = row[v];
  }
  UNROLLED for (int i = 0; i < rows; i++) {
    VECTOR repeated = a[i][k] - (VECTOR){0};
    UNROLLED for (int v = 0; v < vectors; v++) {
      sums[i][v] = VECTORED(multiply_add)(sums[i][v], repeated, row[v]);
    }
  }
}

/* Takes `rows` rows of `a`, from `top` on, through a panel that is `vectors` wide. Those two and
 * the flags are constants, so the sums stay in registers. */
static VECTOR_TARGET ALWAYS_INLINE void VECTORED(step)(const panel_job *job, int64_t top, int rows,
                                                       int vectors, bool copies,
                                                       bool has_segments) {
  const product *self = &job->product;
  bool reads_copy = job->copy && !copies;
  const ELEMENT *a[PANEL_STEP_ROWS], *b = reads_copy ? job->copy : self->b;
  int64_t b_stride = reads_copy ? PANEL_VECTORS * LANES : self->b_strides.row;
  VECTOR sums[PANEL_STEP_ROWS][PANEL_VECTORS], *copy = job->copy;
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
    for (; IS_FLOAT && rows == PANEL_STEP_ROWS && k + 4 <= length; k += 4, ahead += pace) {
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
    if (copies) copy += length * PANEL_VECTORS;
  }

  int64_t last_lanes = self->sizes.columns - (vectors - 1) * LANES, c_stride = self->c_row_stride;
  ELEMENT *c = (ELEMENT *)self->c + top * c_stride;
  bool adds = job->adds;
  VECTOR edges[PANEL_STEP_ROWS];
  UNROLLED for (int i = 0; i < rows; i++) {
    VECTOR *to = (VECTOR *)(c + i * c_stride);
    UNROLLED for (int v = 0; v < vectors; v++) {
      if (v == vectors - 1 && last_lanes < LANES)
        edges[i] = sums[i][v];
      else if (adds)
        to[v] += sums[i][v];
      else
        to[v] = sums[i][v];
    }
  }
  for (int i = 0; last_lanes < LANES && i < rows; i++) {
    ELEMENT *to = c + i * c_stride + (vectors - 1) * LANES;
    VECTORED(store)(to, (ELEMENT *)&edges[i], last_lanes, adds);
  }
}

static VECTOR_TARGET ALWAYS_INLINE void VECTORED(steps)(const panel_job *job, int vectors,
                                                        bool has_segments) {
  enum { HALF_STEP_ROWS = PANEL_STEP_ROWS / 2 };
  int64_t top = 0, rows = job->product.sizes.rows;
  if (job->copy) {
    VECTORED(step)(job, 0, PANEL_STEP_ROWS, vectors, true, has_segments);
    top = PANEL_STEP_ROWS;
  }
  for (; top + PANEL_STEP_ROWS <= rows; top += PANEL_STEP_ROWS)
    VECTORED(step)(job, top, PANEL_STEP_ROWS, vectors, false, has_segments);
  if (top + HALF_STEP_ROWS <= rows) {
    VECTORED(step)(job, top, HALF_STEP_ROWS, vectors, false, has_segments);
    top += HALF_STEP_ROWS;
  }
  for (; top < rows; top++) VECTORED(step)(job, top, 1, vectors, false, has_segments);
}

static VECTOR_TARGET ALWAYS_INLINE void VECTORED(any_panel)(const panel_job *job,
                                                            bool has_segments) {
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
        even += *(const VECTOR *)(a + k) * *(const VECTOR *)(b + k);
        odd += *(const VECTOR *)(a + k + LANES) * *(const VECTOR *)(b + k + LANES);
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
static VECTOR_TARGET ALWAYS_INLINE void VECTORED(packed_columns)(const product *self,
                                                                 int64_t panel_stride, bool adds,
                                                                 int64_t left, int panels) {
  const int64_t step = self->a_strides.column, width = PANEL_VECTORS * LANES;
  const ELEMENT *a = self->a, *b = (const ELEMENT *)self->b + left / width * panel_stride;
  VECTOR sums[ROW_VECTORS], results[ROW_VECTORS];
  UNROLLED for (int v = 0; v < panels * PANEL_VECTORS; v++) sums[v] = (VECTOR){0};
  for (int64_t k = 0; k < self->sizes.depth; k++, b += width) {
    VECTOR repeated = a[k * step] - (VECTOR){0};
    UNROLLED for (int v = 0; v < panels * PANEL_VECTORS; v++) {
      const VECTOR *row = (const VECTOR *)(b + v / PANEL_VECTORS * panel_stride);
      sums[v] += repeated * row[v % PANEL_VECTORS];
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

#undef VECTOR
#undef LANES
#undef IS_FLOAT
#undef PANEL_VECTORS
