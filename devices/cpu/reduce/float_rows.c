#include "devices/cpu/reduce/float_rows.h"

#include <math.h>

#include "devices/cpu/loops.h"

/* Each pass takes several rows, so that the processor can work on the next while one's total is on
 * its way. A sum is taken in blocks, which keeps its rounding error small. */
enum { MOST_ROWS = 16, BLOCK_VECTORS = 16 };

#define SIMD_TEMPLATE "devices/cpu/reduce/float_rows.inc"
#define ELEMENT float
#include "devices/cpu/simd_levels.inc"

typedef void (*rows_loop)(float_rows rows, const layer_norm *how);

static void run(rows_loop loop, float_rows rows, const layer_norm *how) {
  int64_t most = loop_min(loop_parts(LOOP_TILE_BYTES / sizeof(float), rows.length), MOST_ROWS);
  for (int64_t left = rows.count; left > 0; left -= most) {
    rows.count = loop_min(left, most);
    loop(rows, how);
    rows.input += rows.count * rows.length;
    rows.output += rows.count * rows.length;
  }
}

void float_rows_softmax(float_rows rows) {
  static const rows_loop loops[] = SIMD_LEVELS(softmax, float);
  run(loops[simd_in_use], rows, NULL);
}

void float_rows_normalize(float_rows rows, const layer_norm *how) {
  static const rows_loop loops[] = SIMD_LEVELS(normalize, float);
  run(loops[simd_in_use], rows, how);
}
