/* One tile of a matrix product, done by one thread in blocks that fit its caches. */
#ifndef OPYARD_DEVICES_CPU_LINALG_TILE_H
#define OPYARD_DEVICES_CPU_LINALG_TILE_H

#include "devices/cpu/linalg/loops.h"
#include "devices/cpu/linalg/product.h"

/* How all tiles of a product are done. It follows from the whole product, and not from a tile. */
typedef struct tile_method {
  const product_loops *loops;
  product_loop loop;           /* NULL for panels */
  const matrix_source *source; /* of `a`; NULL if that is in memory */
  const packed_matrix *packed; /* that `b` lies in, or NULL */
  bool is_packed_row;          /* the loop is packed_rows */
  bool copies_a;               /* each block of it, to rows that are contiguous */
  bool locates_a;              /* in place of that, finds the segments of its source */
  int64_t block_depth;
  /* Tiles are best cut at multiples of the units, and must be within the limits. */
  int64_t row_unit, column_unit, max_rows, max_columns;
  int64_t good_columns; /* a narrower tile reads `b` much more slowly */
} tile_method;

/* `source` and `packed` may be NULL. */
tile_method tile_choose_method(const product *whole, const matrix_source *source,
                               const packed_matrix *packed);

/* For tiles of at most these sizes. A multiple of MEM_ALIGNMENT, and often 0. */
size_t tile_scratch_bytes(const tile_method *self, const product *whole, int64_t rows,
                          int64_t columns);

/* Where a tile goes, and how it is scaled, both from its first element on. */
typedef struct tile_output {
  void *c;
  scaling scaling;
} tile_output;

/* Computes a block of the result of `whole`, which is the batch's product `member`. */
void tile_run(const tile_method *self, const product *whole, int64_t member, matrix_block tile,
              const tile_output *to, char *scratch);

/* For a caller that has its own threads: computes whole rows of one product, from `top` on. */
size_t tile_rows_scratch_bytes(const tile_method *self, const product *whole, int64_t most_rows);
void tile_run_rows(const tile_method *self, const product *whole, int64_t top, int64_t rows,
                   const tile_output *to, char *scratch);

/* For a product so small that choosing a method would take longer. False if it is not. */
bool tile_run_tiny(const product *whole);

#endif
