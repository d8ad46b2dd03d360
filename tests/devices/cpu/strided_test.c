/* The strided copy, against a loop that moves one element at a time. */
#include "devices/cpu/move/strided.h"

#include <stdlib.h>

#include "tests/support/testing.h"

enum { MAX_RANK = 5, UNTOUCHED = 0xa5 };

/* A map as it was drawn, before any merging, between two arrays that just hold it. */
typedef struct drawn_map {
  int rank;
  strided_dim dims[MAX_RANK];
  int64_t from_offset, count, to_count, from_count;
} drawn_map;

static int64_t draw(uint64_t *seed, int64_t bound) {
  return (int64_t)test_random(seed, (uint64_t)bound);
}

static drawn_map draw_map(uint64_t *seed, int64_t most_elements) {
  drawn_map map = {.rank = (int)draw(seed, MAX_RANK + 1), .count = 1, .to_count = 1};
  int order[MAX_RANK];
  for (int i = 0; i < map.rank; i++) {
    static const int64_t bounds[] = {2, 5, 20, 150, 600, 20000};
    int64_t bound = bounds[draw(seed, COUNT_OF(bounds))], room = most_elements / map.count;
    int64_t size = 1 + draw(seed, bound < room ? bound : room);
    map.to_count += draw(seed, 6) == 0;
    map.dims[i] = (strided_dim){size, map.to_count, 0};
    map.to_count *= size;
    map.count *= size;
    int other = draw(seed, 2) ? i : (int)draw(seed, i + 1);
    order[i] = i;
    order[i] = order[other];
    order[other] = i;
  }
  map.from_count = 1;
  for (int i = 0; i < map.rank; i++) {
    strided_dim *dim = &map.dims[order[i]];
    int64_t kind = draw(seed, 10);
    if (kind == 0) continue;
    map.from_count += kind == 1;
    dim->from = kind == 2 ? -map.from_count : map.from_count;
    if (kind == 2) map.from_offset += (dim->size - 1) * map.from_count;
    map.from_count *= dim->size;
  }
  return map;
}

static void copy_naively(const drawn_map *map, size_t size, char *to, const char *from) {
  for (int64_t index = 0; index < map->count; index++) {
    int64_t target = 0, source = map->from_offset, rest = index;
    for (int i = 0; i < map->rank; rest /= map->dims[i++].size) {
      target += rest % map->dims[i].size * map->dims[i].to;
      source += rest % map->dims[i].size * map->dims[i].from;
    }
    memcpy(to + (size_t)target * size, from + (size_t)source * size, size);
  }
}

static void check_map(const drawn_map *drawn, TF_DataType dtype, int threads) {
  size_t size = dtype_size(dtype), bytes = (size_t)drawn->to_count * size;
  char *from = malloc((size_t)drawn->from_count * size), *got = malloc(bytes);
  char *want = malloc(bytes);
  assert_true(from && got && want);
  for (size_t i = 0; i < (size_t)drawn->from_count * size; i++)
    from[i] = (char)(i * 0x9e3779b97f4a7c15 >> 56);
  memset(got, UNTOUCHED, bytes);
  memset(want, UNTOUCHED, bytes);
  copy_naively(drawn, size, want, from);

  strided_map map;
  strided_map_init(&map);
  map.from_offset = drawn->from_offset;
  for (int i = 0; i < drawn->rank; i++)
    strided_map_add(&map, drawn->dims[i].size, drawn->dims[i].to, drawn->dims[i].from);
  TF_OpKernelContext context = {.plan = &(plan){.settings.intra_op_threads = threads}};
  bool copied = threads ? cpu_copy(&context, dtype, got, from, &map)
                        : strided_copy_alone(dtype, got, from, &map);
  bool same = memcmp(got, want, bytes) == 0;
  free(from);
  free(got);
  free(want);
  assert_true(copied && same);
}

static const struct dtype_row {
  const char *name;
  TF_DataType dtype;
} dtype_rows[] = {
    {"1 byte", TF_UINT8},  {"2 bytes", TF_HALF},        {"4 bytes", TF_FLOAT},
    {"8 bytes", TF_INT64}, {"16 bytes", TF_COMPLEX128},
};

static void test_random_maps(void **state) {
  const struct dtype_row *row = *state;
  uint64_t seed = row->dtype;
  for (int i = 0; i < 200; i++) {
    bool large = i % 20 == 0;
    drawn_map map = draw_map(&seed, (large ? 1000000 : 60000) / (int64_t)dtype_size(row->dtype));
    check_map(&map, row->dtype, large ? 2 : 0);
  }
}

/* Rows that are a power of two apart take another path, as does a copy larger than the caches. */
static void test_transposes(void **state) {
  const struct dtype_row *row = *state;
  static const int64_t sizes[][2] = {{9, 1024}, {301, 1024}, {1024, 37}, {3101, 1024}};
  for (size_t i = 0; i < COUNT_OF(sizes) - (row->dtype != TF_FLOAT); i++) {
    int64_t rows = sizes[i][0], columns = sizes[i][1], count = rows * columns;
    drawn_map map = {2, {{rows, 1, columns}, {columns, rows, 1}}, 0, count, count, count};
    check_map(&map, row->dtype, 2);
  }
}

static void test_neighbours_merge(void **state UNUSED) {
  strided_map map;
  strided_map_transpose(&map, (shape){5, (int64_t[]){2, 3, 1, 4, 5}}, (int[]){3, 4, 0, 2, 1});
  assert_int_equal(map.rank, 2);
  assert_memory_equal(map.dims, ((strided_dim[]){{6, 1, 20}, {20, 6, 1}}), 2 * sizeof *map.dims);
  assert_false(strided_map_keeps_order(&map, 120));
  strided_map_transpose(&map, (shape){3, (int64_t[]){4, 1, 5}}, (int[]){1, 0, 2});
  assert_true(strided_map_keeps_order(&map, 20));
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(test_neighbours_merge)};
  return cmocka_run_group_tests(tests, NULL, NULL) + test_run_rows(dtype_rows, test_random_maps) +
         test_run_rows(dtype_rows, test_transposes);
}
