/* The memory planner, on tensors that come and go at random. */
#include "graph/plan/memory_planner.h"

#include "tests/support/testing.h"

static void live_tensors_never_overlap_and_dead_ones_make_room(void **state UNUSED) {
  enum { COUNT = 700 };
  static memory_planner planner = {.alignment = 64};
  static size_t offsets[COUNT], sizes[COUNT];
  uint64_t seed = 1;
  size_t live = 0, most_live = 0;
  for (int round = 0; round < 20 * COUNT; round++) {
    size_t which = test_random(&seed, COUNT);
    if (sizes[which]) {
      memory_planner_give(&planner, offsets[which], sizes[which]);
      live -= sizes[which];
      sizes[which] = 0;
      continue;
    }
    size_t size = 1 + test_random(&seed, 5000), offset = memory_planner_take(&planner, size);
    bool is_clear = offset % 64 == 0 && offset + size <= planner.size;
    for (int i = 0; i < COUNT; i++)
      is_clear &= !sizes[i] || offset + size <= offsets[i] || offsets[i] + sizes[i] <= offset;
    assert_true(is_clear);
    offsets[which] = offset;
    if ((live += sizes[which] = size) > most_live) most_live = live;
  }
  assert_true(planner.size < most_live * 3 / 2);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(live_tensors_never_overlap_and_dead_ones_make_room),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
