#include "devices/cpu/linalg/tile.h"

#include "devices/cpu/loops.h"
#include "devices/cpu/move/planes.h"

/* A tile's rows of `a` for one block of the depth, a panel, and the tile itself fit the second
 * cache together. */
enum { BLOCK_DEPTH_BYTES = 1024, MAX_ROWS = 40 * PANEL_STEP_ROWS, MAX_ROW_BYTES = 2048 };

enum {
  FIRST_CACHE_BYTES = 32 * 1024,
  FEW_ELEMENTS = 16,
  GOOD_ROW_BYTES = 384,
  MIN_SEGMENT = 16, /* shorter ones are quicker to copy than to read one by one */
  STREAMED_DEPTH = 32
};

/* A sum of more blocks than this would drift. So each such group is summed by itself, and then
 * added to a total, which is a double. */
enum { FLOAT_SUM_BLOCKS = 64 };

static int64_t round_up(int64_t value, int64_t unit) { return (value + unit - 1) / unit * unit; }

static int64_t element_bytes(const product *self) { return (int64_t)dtype_size(self->dtype); }

/* Choosing */

static bool is_thin(matmul_sizes n) {
  return n.rows == 1 || n.columns == 1 || n.rows * n.columns <= FEW_ELEMENTS;
}

/* A result that is one row or one column, or is tiny, would waste most of a panel's registers. */
static void choose_thin_loop(tile_method *self, const product *whole) {
  enum { MIN_DOT_DEPTH = 32, DOT_DEPTH = 4096, SUM_DEPTH = 128, COLUMN_UNIT = 64 };
  const matmul_sizes n = whole->sizes;
  self->block_depth = SUM_DEPTH;
  self->row_unit = 1;
  self->column_unit = COLUMN_UNIT;
  self->max_columns = ROWS_LOOP_MAX_COLUMNS;
  if (self->packed) {
    self->is_packed_row = true;
    self->column_unit = ROW_VECTORS * (self->loops->vector_bytes / element_bytes(whole));
  } else if (n.depth >= MIN_DOT_DEPTH && whole->a_strides.column == 1 &&
             whole->b_strides.row == 1) {
    self->loop = self->loops->dots;
    self->block_depth = DOT_DEPTH;
  } else if (n.rows == 1 && n.columns > 1 && whole->b_strides.column == 1) {
    self->loop = self->loops->rows;
    self->good_columns = ROWS_LOOP_MAX_COLUMNS / 2;
  } else {
    self->loop = self->loops->elements;
  }
}

/* With few rows, the time goes into reading a large `b`. The processor's own prefetching does that
 * best, and it can follow only a few long rows at once. */
static bool streams_b(const product *whole) {
  enum { FEW_ROWS = 4 * PANEL_STEP_ROWS, LARGE_BYTES = 256 * 1024 };
  return whole->sizes.rows < FEW_ROWS && whole->b_strides.column == 1 &&
         whole->sizes.depth * whole->sizes.columns * element_bytes(whole) > LARGE_BYTES;
}

tile_method tile_choose_method(const product *whole, const matrix_source *source,
                               const packed_matrix *packed) {
  const matmul_sizes n = whole->sizes;
  int64_t size = element_bytes(whole);
  tile_method self = {
      .loops = product_loops_for(whole->dtype, packed ? packed->level : simd_in_use),
      .source = source,
      .packed = packed,
      .copies_a = source,
      .max_rows = MAX_ROWS};
  if (packed ? n.rows == 1 : is_thin(n)) {
    choose_thin_loop(&self, whole);
    if (source) self.block_depth = loop_min(self.block_depth, BLOCK_DEPTH_BYTES / size);
    return self;
  }
  for (simd_level level = simd_in_use;
       !packed && level > SIMD_BASELINE && 2 * n.columns * size <= self.loops->vector_bytes;)
    self.loops = product_loops_for(whole->dtype, --level);
  self.copies_a = source || (whole->a_strides.column != 1 && n.depth > 1);
  bool streams = !packed && streams_b(whole);
  int64_t most_depth = streams ? STREAMED_DEPTH : BLOCK_DEPTH_BYTES / size;
  self.block_depth = loop_parts(n.depth, loop_parts(n.depth, most_depth));
  if (source && self.loops->segmented_panel && source->segment >= MIN_SEGMENT &&
      source->segment <= most_depth) {
    int64_t segments = n.depth / source->segment;
    self.block_depth =
        source->segment * loop_parts(segments, loop_parts(segments, most_depth / source->segment));
    self.copies_a = false;
    self.locates_a = true;
  }
  self.good_columns = (streams ? MAX_ROW_BYTES / 2 : GOOD_ROW_BYTES) / size;
  self.row_unit = PANEL_STEP_ROWS;
  self.column_unit = self.loops->panel_bytes / size;
  self.max_columns = MAX_ROW_BYTES / size;
  return self;
}

/* Scratch memory holds a block of `a` or its addresses, a panel, and the sums in double, as far as
 * they are needed.
 */

static int64_t a_row_bytes(const tile_method *self, const product *whole) {
  int64_t depth = loop_min(self->block_depth, whole->sizes.depth);
  if (self->locates_a)
    return round_up(depth / self->source->segment * (int64_t)sizeof(void *), MEM_ALIGNMENT);
  return self->copies_a ? round_up(depth * element_bytes(whole), MEM_ALIGNMENT) : 0;
}

static bool has_whole_vectors(const tile_method *self, const product *part) {
  return part->b_strides.column == 1 &&
         (part->sizes.columns * element_bytes(part) & (self->loops->vector_bytes - 1)) == 0;
}

/* Whether panels are read often enough, and lie badly enough, to gain from a copy. */
static bool gains_from_copy(const tile_method *self, const product *whole, int64_t rows,
                            bool is_aligned) {
  int64_t row_bytes = whole->b_strides.row * element_bytes(whole);
  return rows >= 2 * (int64_t)PANEL_STEP_ROWS &&
         ((row_bytes > self->loops->panel_bytes &&
           row_bytes * self->block_depth > FIRST_CACHE_BYTES) ||
          (rows >= 8 * (int64_t)PANEL_STEP_ROWS &&
           (!is_aligned || row_bytes % self->loops->vector_bytes)));
}

/* Enough wherever `b` lies, since a plan's scratch buffer must serve any address of an input. */
static int64_t panel_copy_bytes(const tile_method *self, const product *whole, int64_t rows) {
  if (self->loop || self->packed ||
      (has_whole_vectors(self, whole) && !gains_from_copy(self, whole, rows, false)))
    return 0;
  return round_up(self->block_depth * self->loops->panel_bytes, MEM_ALIGNMENT);
}

static bool sums_in_double(const tile_method *self, const product *whole) {
  return (whole->dtype == TF_FLOAT || whole->dtype == TF_DOUBLE) &&
         whole->sizes.depth > FLOAT_SUM_BLOCKS * self->block_depth;
}

size_t tile_scratch_bytes(const tile_method *self, const product *whole, int64_t rows,
                          int64_t columns) {
  int64_t totals = sums_in_double(self, whole) ? rows * columns * (int64_t)sizeof(double) : 0;
  return (size_t)(rows * a_row_bytes(self, whole) + panel_copy_bytes(self, whole, rows) +
                  round_up(totals, MEM_ALIGNMENT));
}

/* Running */

/* Copies a block of a matrix to contiguous rows. */
static void copy_block(char *to, int64_t to_row_bytes, const char *from, matrix_strides strides,
                       int64_t rows, int64_t columns, int64_t size) {
  int64_t most_columns = PLANE_MAX_BYTES / size / rows;
  for (int64_t j = 0; j < columns; j += most_columns) {
    plane part = {.inner = {loop_min(columns - j, most_columns), size, strides.column * size},
                  .outer = {rows, to_row_bytes, strides.row * size},
                  .unit = size};
    plane_copier copy = strides.column == 1 ? plane_copy_rows
                        : strides.row == 1  ? plane_transpose
                                            : plane_copy_units;
    (void)copy(to + j * size, from + j * strides.column * size, &part);
  }
}

/* For a panel that the loop cannot read as it lies. Columns past the last are 0. */
static void pack_panel(const tile_method *self, product *panel, char *to) {
  int64_t size = element_bytes(panel), row_bytes = self->loops->panel_bytes;
  if (panel->sizes.columns * size < row_bytes)
    memset(to, 0, (size_t)(panel->sizes.depth * row_bytes));
  copy_block(to, row_bytes, panel->b, panel->b_strides, panel->sizes.depth, panel->sizes.columns,
             size);
  panel->b = to;
  panel->b_strides = (matrix_strides){row_bytes / size, 1};
}

/* How many elements after column 0 of `b` a panel starts. */
static int64_t column_offset(const tile_method *self, const product *whole, int64_t column) {
  return self->packed ? packed_offset(self->packed, 0, column) : column * whole->b_strides.column;
}

static void run_panels(const tile_method *self, const product *block, const void *const *segments,
                       bool adds, const scaling *how, char *scratch) {
  const matmul_sizes n = block->sizes;
  const matrix_strides strides = block->b_strides;
  int64_t size = element_bytes(block), width = self->column_unit;
  bool is_aligned = ((uintptr_t)block->b & (uintptr_t)(self->loops->vector_bytes - 1)) == 0;
  bool copies = !self->packed && gains_from_copy(self, block, n.rows, is_aligned);
  int64_t steps = n.rows / PANEL_STEP_ROWS;
  uint64_t pace =
      (uint64_t)(steps > 4 ? loop_parts(4 * (int64_t)PANEL_PACE_UNIT, steps) : PANEL_PACE_UNIT);
  for (int64_t j = 0; j < n.columns; j += width) {
    panel_job job = {.product = *block,
                     .adds = adds,
                     .scaling = scaling_from(*how, j, j),
                     .segments = segments,
                     .segment = segments ? self->source->segment : 0,
                     .upcoming = (uintptr_t)block->b,
                     .pace = pace};
    job.product.sizes.columns = loop_min(n.columns - j, width);
    job.product.b = (const char *)block->b + column_offset(self, block, j) * size;
    job.product.c = (char *)block->c + j * size;
    if (strides.column == 1) {
      int64_t next =
          j + width < n.columns ? column_offset(self, block, j + width) : n.depth * strides.row;
      job.upcoming += (uintptr_t)(next * size);
      job.upcoming_row_bytes = (uint64_t)(strides.row * size);
    }
    if (!self->packed && !has_whole_vectors(self, &job.product))
      pack_panel(self, &job.product, scratch);
    else if (copies)
      job.copy = scratch;
    (segments ? self->loops->segmented_panel : self->loops->panel)(&job);
  }
}

/* Adds one group's sums, which are in the tile, to `totals`. After the last group, the tile gets
 * the totals. */
static void carry(const product *tile, double *totals, bool is_first, bool is_last) {
  bool is_float = tile->dtype == TF_FLOAT;
  for (int64_t i = 0; i < tile->sizes.rows; i++) {
    for (int64_t at = i * tile->c_row_stride, end = at + tile->sizes.columns; at < end;
         at++, totals++) {
      double sum = is_float ? ((float *)tile->c)[at] : ((double *)tile->c)[at];
      *totals = is_first ? sum : *totals + sum;
      if (is_last && is_float) ((float *)tile->c)[at] = (float)*totals;
      if (is_last && !is_float) ((double *)tile->c)[at] = *totals;
    }
  }
}

void tile_run(const tile_method *self, const product *whole, int64_t member, matrix_block tile,
              const tile_output *to, char *scratch) {
  static const _Alignas(MEM_ALIGNMENT) char zeros[BLOCK_DEPTH_BYTES];
  const matrix_strides a_strides = whole->a_strides, b_strides = whole->b_strides;
  int64_t size = element_bytes(whole), depth = whole->sizes.depth;
  int64_t copy_row_bytes = a_row_bytes(self, whole);
  bool carries = sums_in_double(self, whole);
  product block = *whole;
  block.c = to->c;
  const scaling *how = &to->scaling, none = {0};
  bool scales_in_registers = !self->loop && !self->is_packed_row && !carries;
  for (int64_t k = 0, index = 0; k < depth; k += self->block_depth, index++) {
    block.sizes = (matmul_sizes){tile.rows, loop_min(depth - k, self->block_depth), tile.columns};
    block.b =
        (const char *)whole->b + (k * b_strides.row + column_offset(self, whole, tile.left)) * size;
    matrix_block of_a = {tile.top, tile.rows, k, block.sizes.depth};
    const void **segments = self->locates_a ? (const void **)(void *)scratch : NULL;
    if (segments) {
      self->source->locate(self->source->data, member, of_a, zeros, segments);
    } else if (self->source) {
      self->source->read(self->source->data, member, of_a, scratch, copy_row_bytes);
    } else {
      block.a = (const char *)whole->a + (tile.top * a_strides.row + k * a_strides.column) * size;
      if (self->copies_a)
        copy_block(scratch, copy_row_bytes, block.a, a_strides, tile.rows, block.sizes.depth, size);
    }
    if (self->copies_a) {
      block.a = scratch;
      block.a_strides = (matrix_strides){copy_row_bytes / size, 1};
    }

    char *panel = scratch + tile.rows * copy_row_bytes;
    bool adds = carries ? index % FLOAT_SUM_BLOCKS : index;
    bool is_last = k + self->block_depth >= depth;
    if (self->loop)
      self->loop(&block, adds);
    else if (self->is_packed_row)
      self->loops->packed_rows(&block, column_offset(self, whole, self->packed->width), adds);
    else
      run_panels(self, &block, segments, adds, is_last && scales_in_registers ? how : &none, panel);
    if (carries && (is_last || (index + 1) % FLOAT_SUM_BLOCKS == 0))
      carry(&block, (double *)(panel + panel_copy_bytes(self, whole, tile.rows)),
            index < FLOAT_SUM_BLOCKS, is_last);
  }
  if (how->scales && !scales_in_registers)
    scaling_apply(how, &(scaled_rows){block.c, block.c, tile.rows, tile.columns, block.c_row_stride,
                                      block.c_row_stride});
}

size_t tile_rows_scratch_bytes(const tile_method *self, const product *whole, int64_t most_rows) {
  return tile_scratch_bytes(self, whole, loop_min(most_rows, self->max_rows),
                            loop_min(whole->sizes.columns, self->max_columns));
}

void tile_run_rows(const tile_method *self, const product *whole, int64_t top, int64_t rows,
                   const tile_output *to, char *scratch) {
  int64_t columns = whole->sizes.columns;
  for (int64_t i = 0; i < rows; i += self->max_rows) {
    for (int64_t j = 0; j < columns; j += self->max_columns) {
      matrix_block tile = {top + i, loop_min(rows - i, self->max_rows), j,
                           loop_min(columns - j, self->max_columns)};
      int64_t start = i * whole->c_row_stride + j;
      tile_output place = {(char *)to->c + start * element_bytes(whole),
                           scaling_from(to->scaling, j, start)};
      tile_run(self, whole, 0, tile, &place, scratch);
    }
  }
}

bool tile_run_tiny(const product *whole) {
  if (whole->sizes.rows * whole->sizes.columns > FEW_ELEMENTS || whole->sizes.depth > FEW_ELEMENTS)
    return false;
  product_loops_for(whole->dtype, SIMD_BASELINE)->elements(whole, false);
  return true;
}
