/* Our own matrix product: a loop for each of four forms, in each type and width of vector. */
#include "devices/cpu/linalg/product.h"
#include "devices/cpu/simd.h"

/* The sums take 12 of the 16 registers that most processors have. A panel fits the first cache,
 * and BLOCK_ROWS rows of `a`, as deep as a panel, fit the second. */
enum { STEP_ROWS = 6, PANEL_VECTORS = 2, PANEL_DEPTH = 128, BLOCK_ROWS = 40 * STEP_ROWS };

enum { ROW_WIDTH = 1024, DOT_DEPTH = 4096, FEW_ELEMENTS = 16 };

#define UNROLLED _Pragma("GCC unroll 8")
#define NOT_UNROLLED _Pragma("GCC unroll 1")

static inline int64_t at_most(int64_t value, int64_t bound) {
  return value < bound ? value : bound;
}

/* Each defines a function that sets `c` to the product, or adds the product to it. */

/* Copies `b`, no larger than a panel, to the stack, and takes a few rows of `a` through it at a
 * time. Rows past the last repeat it, and columns past the last are 0; neither is stored. */
#define DEFINE_PANEL(name, T, vector_bytes, target)                                             \
  static target void name(const product *self, bool adds) {                                     \
    typedef T vector __attribute__((vector_size(vector_bytes)));                                \
    enum { WIDTH = PANEL_VECTORS * sizeof(vector) / sizeof(T) };                                \
    union {                                                                                     \
      vector vectors[PANEL_VECTORS];                                                            \
      T lanes[WIDTH];                                                                           \
    } panel[PANEL_DEPTH], edge;                                                                 \
    const matmul_sizes n = self->sizes;                                                         \
    const matrix_strides a_strides = self->a_strides, b_strides = self->b_strides;              \
    for (int64_t k = 0; k < n.depth; k++) {                                                     \
      const T *from = (const T *)self->b + k * b_strides.row;                                   \
      if (n.columns == WIDTH && b_strides.column == 1) {                                        \
        memcpy(&panel[k], from, sizeof *panel);                                                 \
        continue;                                                                               \
      }                                                                                         \
      UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) panel[k].vectors[v] = (vector){0};       \
      if (b_strides.column == 1)                                                                \
        memcpy(&panel[k], from, (size_t)n.columns * sizeof(T));                                 \
      else                                                                                      \
        for (int64_t j = 0; j < n.columns; j++) panel[k].lanes[j] = from[j * b_strides.column]; \
    }                                                                                           \
    for (int64_t top = 0; top < n.rows; top += STEP_ROWS) {                                     \
      const T *a[STEP_ROWS];                                                                    \
      vector sums[STEP_ROWS][PANEL_VECTORS];                                                    \
      UNROLLED for (int i = 0; i < STEP_ROWS; i++) {                                            \
        a[i] = (const T *)self->a + at_most(top + i, n.rows - 1) * a_strides.row;               \
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) sums[i][v] = (vector){0};              \
      }                                                                                         \
      for (int64_t k = 0; k < n.depth; k++) {                                                   \
        UNROLLED for (int i = 0; i < STEP_ROWS; i++) {                                          \
          UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) {                                    \
            sums[i][v] += a[i][k * a_strides.column] * panel[k].vectors[v];                     \
          }                                                                                     \
        }                                                                                       \
      }                                                                                         \
      UNROLLED for (int i = 0; i < STEP_ROWS; i++) {                                            \
        if (top + i >= n.rows) break;                                                           \
        void *to = (T *)self->c + (top + i) * self->c_row_stride;                               \
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) edge.vectors[v] = sums[i][v];          \
        if (n.columns == WIDTH)                                                                 \
          store_##T(to, edge.lanes, WIDTH, adds);                                               \
        else                                                                                    \
          store_edge_##T(to, edge.lanes, n.columns, adds);                                      \
      }                                                                                         \
    }                                                                                           \
  }

/* For rows of `a` and columns of `b` that are contiguous: a dot product for each element. */
#define DEFINE_DOTS(name, T, vector_bytes, target)                                              \
  static target void name(const product *self, bool adds) {                                     \
    typedef T vector __attribute__((vector_size(vector_bytes), aligned(sizeof(T)), may_alias)); \
    enum { LANES = sizeof(vector) / sizeof(T) };                                                \
    const matmul_sizes n = self->sizes;                                                         \
    for (int64_t i = 0; i < n.rows; i++) {                                                      \
      for (int64_t j = 0; j < n.columns; j++) {                                                 \
        const T *a = (const T *)self->a + i * self->a_strides.row;                              \
        const T *b = (const T *)self->b + j * self->b_strides.column;                           \
        vector even = {0}, odd = {0};                                                           \
        int64_t k = 0;                                                                          \
        for (; k + LANES + LANES <= n.depth; k += LANES + LANES) {                              \
          even += *(const vector *)(a + k) * *(const vector *)(b + k);                          \
          odd += *(const vector *)(a + k + LANES) * *(const vector *)(b + k + LANES);           \
        }                                                                                       \
        T sum = 0;                                                                              \
        NOT_UNROLLED for (; k < n.depth; k++) sum += a[k] * b[k];                               \
        even += odd;                                                                            \
        for (int lane = 0; lane < LANES; lane++) sum += even[lane];                             \
        store_##T((T *)self->c + i * self->c_row_stride + j, &sum, 1, adds);                    \
      }                                                                                         \
    }                                                                                           \
  }

/* For one row of `a`, and contiguous rows of `b`: adds up their multiples, four at a time. */
#define DEFINE_ROWS(name, T, target)                                                          \
  static target void name(const product *self, bool adds) {                                   \
    const int64_t depth = self->sizes.depth, width = self->sizes.columns;                     \
    const int64_t step = self->a_strides.column, row = self->b_strides.row;                   \
    const T *a = self->a, *b = self->b;                                                       \
    T sums[ROW_WIDTH];                                                                        \
    memset(sums, 0, (size_t)width * sizeof(T));                                               \
    int64_t k = 0;                                                                            \
    for (; k + 4 <= depth; k += 4) {                                                          \
      T w = a[k * step], x = a[(k + 1) * step], y = a[(k + 2) * step], z = a[(k + 3) * step]; \
      const T *from = b + k * row;                                                            \
      SIMD_LOOP for (int64_t j = 0; j < width; j++) {                                         \
        sums[j] +=                                                                            \
            w * from[j] + x * from[row + j] + y * from[2 * row + j] + z * from[3 * row + j];  \
      }                                                                                       \
    }                                                                                         \
    for (; k < depth; k++) {                                                                  \
      SIMD_LOOP for (int64_t j = 0; j < width; j++) sums[j] += a[k * step] * b[k * row + j];  \
    }                                                                                         \
    store_edge_##T(self->c, sums, width, adds);                                               \
  }

/* One element at a time, for a result too small to fill vectors. */
#define DEFINE_ELEMENTS(name, T)                                             \
  static void name(const product *self, bool adds) {                         \
    for (int64_t i = 0; i < self->sizes.rows; i++) {                         \
      for (int64_t j = 0; j < self->sizes.columns; j++) {                    \
        const T *a = (const T *)self->a + i * self->a_strides.row;           \
        const T *b = (const T *)self->b + j * self->b_strides.column;        \
        T sum = 0;                                                           \
        NOT_UNROLLED for (int64_t k = 0; k < self->sizes.depth; k++) {       \
          sum += a[k * self->a_strides.column] * b[k * self->b_strides.row]; \
        }                                                                    \
        store_##T((T *)self->c + i * self->c_row_stride + j, &sum, 1, adds); \
      }                                                                      \
    }                                                                        \
  }

#define DEFINE_STORES(T)                                                                 \
  static ALWAYS_INLINE void store_##T(T to[], const T *sums, int64_t count, bool adds) { \
    if (adds)                                                                            \
      for (int64_t j = 0; j < count; j++) to[j] += sums[j];                              \
    else                                                                                 \
      memcpy(to, sums, (size_t)count * sizeof *to);                                      \
  }                                                                                      \
  static NOINLINE void store_edge_##T(T to[], const T *sums, int64_t count, bool adds) { \
    store_##T(to, sums, count, adds);                                                    \
  }

typedef void (*product_loop)(const product *self, bool adds);

typedef struct vector_loops {
  product_loop panel, dots, rows;
} vector_loops;

typedef struct product_loops {
  product_loop elements;
  vector_loops levels[SIMD_AVX512 + 1];
} product_loops;

/* The bytes in a vector double with each level. */
enum { BASELINE_VECTOR = 16 };

#define DEFINE_LEVEL(level, T, target)                                     \
  DEFINE_PANEL(panel_##level##_##T, T, BASELINE_VECTOR << (level), target) \
  DEFINE_DOTS(dots_##level##_##T, T, BASELINE_VECTOR << (level), target)   \
  DEFINE_ROWS(rows_##level##_##T, T, target)
#define LEVEL(level, T) [level] = {panel_##level##_##T, dots_##level##_##T, rows_##level##_##T}

#if SIMD_X86
#define DEFINE_WIDE_LEVELS(T)               \
  DEFINE_LEVEL(SIMD_AVX2, T, SIMD_FOR_AVX2) \
  DEFINE_LEVEL(SIMD_AVX512, T, SIMD_FOR_AVX512)
#define WIDE_LEVELS(T) LEVEL(SIMD_AVX2, T), LEVEL(SIMD_AVX512, T)
#else
#define DEFINE_WIDE_LEVELS(T)
#define WIDE_LEVELS(T)
#endif

#define DEFINE_LOOPS(T)                    \
  DEFINE_STORES(T)                         \
  DEFINE_ELEMENTS(elements_##T, T)         \
  DEFINE_LEVEL(SIMD_BASELINE, T, NOINLINE) \
  DEFINE_WIDE_LEVELS(T)                    \
  static const product_loops loops_##T = {elements_##T, {LEVEL(SIMD_BASELINE, T), WIDE_LEVELS(T)}};

DEFINE_LOOPS(float)
DEFINE_LOOPS(double)
DEFINE_LOOPS(uint32_t)
DEFINE_LOOPS(uint64_t)

static const product_loops *const loops_by_dtype[] = {
    [TF_FLOAT] = &loops_float,
    [TF_DOUBLE] = &loops_double,
    [TF_INT32] = &loops_uint32_t,
    [TF_INT64] = &loops_uint64_t,
};

/* Adding up blocks of the depth also keeps a long sum accurate. */
static void run_in_blocks(const product *self, product_loop loop, int64_t depth, int64_t width) {
  const matmul_sizes n = self->sizes;
  const int64_t size = (int64_t)dtype_size(self->dtype);
  product block = *self;
  for (int64_t i = 0; i < n.rows; i += BLOCK_ROWS) {
    for (int64_t k = 0; k < n.depth; k += depth) {
      block.a =
          (const char *)self->a + (i * self->a_strides.row + k * self->a_strides.column) * size;
      for (int64_t j = 0; j < n.columns; j += width) {
        block.b =
            (const char *)self->b + (k * self->b_strides.row + j * self->b_strides.column) * size;
        block.c = (char *)self->c + (i * self->c_row_stride + j) * size;
        block.sizes = (matmul_sizes){at_most(n.rows - i, BLOCK_ROWS), at_most(n.depth - k, depth),
                                     at_most(n.columns - j, width)};
        loop(&block, k > 0);
      }
    }
  }
}

/* A contiguous column of results, as a row: c = (b' x a')'. */
static product turned(const product *self) {
  return (product){.dtype = self->dtype,
                   .sizes = {1, self->sizes.depth, self->sizes.rows},
                   .a = self->b,
                   .b = self->a,
                   .c = self->c,
                   .a_strides = {0, self->b_strides.row},
                   .b_strides = {self->a_strides.column, self->a_strides.row}};
}

static NOINLINE void run_by_form(const product *self, const product_loops *loops) {
  enum { MIN_DOT_DEPTH = 32 };
  const matmul_sizes n = self->sizes;
  const vector_loops *widest = &loops->levels[simd_in_use];
  bool is_small = n.rows * n.columns <= FEW_ELEMENTS, is_thin = n.rows == 1 || n.columns == 1;
  if ((is_small || is_thin) && n.depth >= MIN_DOT_DEPTH && self->a_strides.column == 1 &&
      self->b_strides.row == 1) {
    run_in_blocks(self, widest->dots, DOT_DEPTH, n.columns);
  } else if (n.rows == 1 && n.columns > 1 && self->b_strides.column == 1) {
    run_in_blocks(self, widest->rows, PANEL_DEPTH, ROW_WIDTH);
  } else if (n.columns == 1 && n.rows > 1 && self->a_strides.row == 1 && self->c_row_stride == 1) {
    product row = turned(self);
    run_in_blocks(&row, widest->rows, PANEL_DEPTH, ROW_WIDTH);
  } else if (is_small || is_thin) {
    run_in_blocks(self, loops->elements, PANEL_DEPTH, BLOCK_ROWS);
  } else {
    int64_t size = (int64_t)dtype_size(self->dtype);
    simd_level level = simd_in_use;
    while (level > SIMD_BASELINE && n.columns * size <= BASELINE_VECTOR << level) level--;
    int64_t width = ((int64_t)PANEL_VECTORS * BASELINE_VECTOR << level) / size;
    run_in_blocks(self, loops->levels[level].panel, PANEL_DEPTH, width);
  }
}

void product_run_alone(const product *self) {
  const product_loops *loops = loops_by_dtype[self->dtype];
  if (self->sizes.rows * self->sizes.columns <= FEW_ELEMENTS && self->sizes.depth <= FEW_ELEMENTS)
    loops->elements(self, false);
  else
    run_by_form(self, loops);
}
