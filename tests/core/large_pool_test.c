/* clang-format off */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>
/* clang-format on */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/large_pool.h"

static void skip_where_nothing_is_cached(void) {
#ifdef __SANITIZE_ADDRESS__
  skip();
#endif
}

static void a_block_of_nearly_the_same_size_is_reused(void **state) {
  (void)state;
  skip_where_nothing_is_cached();
  void *first = large_pool_take(1000000);
  large_pool_give(first);
  void *second = large_pool_take(1000100);
  assert_ptr_equal(first, second);
  assert_int_equal((uintptr_t)second % 64, 0);
  large_pool_give(second);
}

static void neighbours_merge_in_whatever_order_they_are_freed(void **state) {
  (void)state;
  skip_where_nothing_is_cached();
  enum { THIRD = 1 << 20 };
  for (int first = 0; first < 3; first++) {
    void *thirds[3];
    for (int i = 0; i < 3; i++) thirds[i] = large_pool_take(THIRD);
    for (int i = 0; i < 3; i++) large_pool_give(thirds[(first + 2 * i) % 3]);
    void *whole = large_pool_take(3 * (size_t)THIRD);
    assert_ptr_equal(whole, thirds[0]);
    large_pool_give(whole);
  }
}

static void blocks_of_random_sizes_keep_their_bytes(void **state) {
  (void)state;
  enum { LIVE = 40 };
  unsigned char *blocks[LIVE] = {0};
  size_t sizes[LIVE];
  unsigned seed = 1;
  for (int step = 0; step < 4000 + LIVE; step++) {
    int i = step < 4000 ? rand_r(&seed) % LIVE : step - 4000;
    for (size_t at = 0; blocks[i] && at < sizes[i]; at += at < 256 ? 1 : 61)
      assert_true(blocks[i][at] == i && blocks[i][sizes[i] - 1 - at] == i);
    if (blocks[i]) large_pool_give(blocks[i]);
    if (step >= 4000) continue;
    sizes[i] = 1 + rand_r(&seed) % (1000 << rand_r(&seed) % 11);
    assert_non_null(blocks[i] = large_pool_take(sizes[i]));
    memset(blocks[i], i, sizes[i]);
  }
}

static size_t resident_bytes(void) {
  char line[128], *second;
  FILE *statm = fopen("/proc/self/statm", "r");
  assert_non_null(fgets(line, sizeof line, statm));
  assert_int_equal(fclose(statm), 0);
  assert_true(strtoul(line, &second, 10) > 0);
  return strtoul(second, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
}

static void free_pages_past_the_bound_go_back_though_their_chunk_is_in_use(void **state) {
  (void)state;
  skip_where_nothing_is_cached();
#ifdef __SANITIZE_THREAD__ /* whose shadow memory stays */
  skip();
#endif
  const size_t size = LARGE_POOL_MAX_BYTES + (16 << 20);
  assert_null(large_pool_take(PTRDIFF_MAX / 2));
  size_t before = resident_bytes();
  void *large = large_pool_take(size), *after_it = large_pool_take(1 << 20);
  memset(large, 1, size);
  assert_true(resident_bytes() > before + size / 2);
  large_pool_give(large);
  assert_true(resident_bytes() < before + size / 8);
  large_pool_give(after_it);
}

static void the_cache_is_emptied_before_a_request_fails(void **state) {
  (void)state;
  skip_where_nothing_is_cached();
  large_pool_give(large_pool_take(1 << 20));
  assert_true(large_pool_cached_bytes() > 0);
  assert_null(large_pool_take(PTRDIFF_MAX / 2));
  assert_int_equal(large_pool_cached_bytes(), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_block_of_nearly_the_same_size_is_reused),
      cmocka_unit_test(neighbours_merge_in_whatever_order_they_are_freed),
      cmocka_unit_test(blocks_of_random_sizes_keep_their_bytes),
      cmocka_unit_test(free_pages_past_the_bound_go_back_though_their_chunk_is_in_use),
      cmocka_unit_test(the_cache_is_emptied_before_a_request_fails),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
