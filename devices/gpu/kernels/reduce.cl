/* Work along an axis: reductions, searches, running sums, softmax and sorting. Nothing uses
 * atomics, so the order of additions follows from the shape alone. */

/* Numbers: float double int32 int64 */

/* An item's line, and the chunk of it that the item shares. One with no task has an empty chunk. */
typedef struct line {
  gpu_index origin; /* the element at position 0 */
  gpu_index begin, end;
  gpu_index result;
  bool has_task;
} line;

FUNCTION line find_line(const gpu_lines *lines) {
  gpu_index task = lane_task(lines->lanes), outer = task;
  gpu_index column =
      (peel(&outer, lines->panels) << lines->lanes.across) + lane_across(lines->lanes);
  line self;
  self.has_task = task < lines->tasks && column < lines->inner;
  self.result = outer * lines->inner + column;
  self.begin = peel(&outer, lines->chunks) * lines->chunk;
  self.end = self.has_task ? lesser(self.begin + lines->chunk, lines->length) : self.begin;
  self.origin = outer * lines->length * lines->inner + column;
  return self;
}

/* An item takes every so many positions of its chunk, a batch at a time. */
#define POSITION(lines, first, k) ((first) + ((k) << (lines)->lanes.along))

#define FOR_BATCHES(first, self, lines)                                             \
  for (gpu_index first = self.begin + lane_along((lines)->lanes); first < self.end; \
       first = POSITION(lines, first, GPU_BATCH))

FUNCTION void load_positions(number *values, input x, const gpu_lines *lines, line self,
                             gpu_index first) {
  gpu_index at[GPU_BATCH];
  FOR_BATCH(k) {
    gpu_index position = POSITION(lines, first, k);
    at[k] = self.origin + (position < self.end ? position : first) * lines->inner;
  }
  load_batch(values, x, lines->dtype, at);
}

FUNCTION number reduce_chunk(int op, input x, const gpu_lines *lines, line self,
                             IN_SHARED number *cells) {
  number neutral = op == GPU_MAXIMUM   ? lowest(lines->dtype)
                   : op == GPU_MINIMUM ? highest(lines->dtype)
                                       : op == GPU_MULTIPLY;
  number total = neutral, xs[GPU_BATCH];
  FOR_BATCHES(first, self, lines) {
    load_positions(xs, x, lines, self, first);
    FOR_BATCH(k) total = combine(op, total, POSITION(lines, first, k) < self.end ? xs[k] : neutral);
  }
  return combine_along(op, total, lines->lanes, cells);
}

KERNEL reduce_lines(output results, input x, ARGS gpu_reduce_args args) {
  SHARED number cells[GPU_GROUP_SIZE];
  line self = find_line(&args.lines);
  number total = reduce_chunk(args.op, x, &args.lines, self, cells);
  if (self.has_task && lane_along(args.lines.lanes) == 0) {
    if (args.averages) total /= NUMBER_IS_REAL || args.terms > 0 ? (number)args.terms : 1;
    store(results, args.lines.result_dtype, self.result, total);
  }
}

#if NUMBER_IS_REAL
/* A product of any length, as `high + low`. Each plain multiplication would add a rounding error
 * that no order can cancel, so `low` keeps what `high` has rounded off. */
typedef struct long_product {
  number high, low;
} long_product;

/* A zero, an infinity and a NaN have no remainder. */
FUNCTION long_product long_times(long_product x, long_product y) {
  long_product z = {x.high * y.high, 0};
  if (z.high == 0 || !isfinite(z.high)) return z;
  number cross = x.high * y.low + x.low * y.high;
  z.high = fma(x.high, y.high, cross);
  z.low = fma(x.high, y.high, -z.high) + cross;
  return z;
}

/* reduce_lines for products. The low parts go from one pass to the next in `lows` and `x_lows`,
 * which the last and the first pass are not given. */
KERNEL multiply_lines(output results, output lows, input x, input x_lows, ARGS gpu_lines lines) {
  SHARED long_product cells[GPU_GROUP_SIZE];
  line self = find_line(&lines);
  long_product total = {1, 0};
  number xs[GPU_BATCH];
  FOR_BATCHES(first, self, &lines) {
    load_positions(xs, x, &lines, self, first);
    FOR_BATCH(k) {
      gpu_index position = POSITION(&lines, first, k);
      if (position >= self.end) continue;
      long_product factor = {xs[k], 0};
      if (x_lows) factor.low = READ(number, x_lows, self.origin + position * lines.inner);
      total = long_times(total, factor);
    }
  }

  int item = ITEM_IN_GROUP, along = lane_along(lines.lanes);
  cells[item] = total;
  GROUP_BARRIER();
  for (int reach = 1 << lines.lanes.along >> 1; reach > 0; reach >>= 1) {
    if (along < reach)
      cells[item] = long_times(cells[item], cells[item + (reach << lines.lanes.across)]);
    GROUP_BARRIER();
  }
  if (self.has_task && along == 0) {
    store(results, lines.result_dtype, self.result, cells[item].high);
    if (lows) WRITE(number, lows, self.result, cells[item].low);
  }
}
#endif

/* Of keys, the largest is best. A NaN ranks with the worst infinity. */
FUNCTION number key_of(number x, bool wants_least) {
#if NUMBER_IS_REAL
  return x != x ? lowest(NUMBER_DTYPE) : wants_least ? -x : x;
#else
  return wants_least ? ~x : x;
#endif
}

FUNCTION bool is_better(number key, gpu_index index, number other_key, gpu_index other_index) {
  return key > other_key || (key == other_key && index < other_index);
}

/* Finds each chunk's best index, and its key if `keys` is given. A later pass searches those keys,
 * and is given their indices as `earlier`. */
KERNEL search_lines(output indices, output keys, input x, input earlier,
                    ARGS gpu_search_args args) {
  SHARED number best_keys[GPU_GROUP_SIZE];
  SHARED gpu_index best_positions[GPU_GROUP_SIZE];
  const gpu_lines *lines = &args.lines;
  line self = find_line(lines);
  number best = lowest(NUMBER_DTYPE), xs[GPU_BATCH];
  gpu_index position = self.begin; /* right if every key is the lowest */
  FOR_BATCHES(first, self, lines) {
    load_positions(xs, x, lines, self, first);
    FOR_BATCH(k) {
      number key = key_of(xs[k], args.wants_least);
      if (key > best && POSITION(lines, first, k) < self.end) {
        best = key;
        position = POSITION(lines, first, k);
      }
    }
  }

  int item = ITEM_IN_GROUP, along = lane_along(lines->lanes);
  best_keys[item] = best;
  best_positions[item] = position;
  GROUP_BARRIER();
  for (int reach = 1 << lines->lanes.along >> 1; reach > 0; reach >>= 1) {
    int other = item + (reach << lines->lanes.across);
    if (along < reach &&
        is_better(best_keys[other], best_positions[other], best_keys[item], best_positions[item])) {
      best_keys[item] = best_keys[other];
      best_positions[item] = best_positions[other];
    }
    GROUP_BARRIER();
  }

  if (self.has_task && along == 0) {
    position = best_positions[item];
    if (earlier) position = READ(gpu_index, earlier, self.origin + position * lines->inner);
    store_integer(indices, lines->result_dtype, self.result, position);
    if (keys) WRITE(number, keys, self.result, best_keys[item]);
  }
}

/* The sum of the values of the items before this one on its line, and in `*total` of them all. */
FUNCTION number sum_before(number value, gpu_lanes lanes, IN_SHARED number *cells, number *total) {
  int item = ITEM_IN_GROUP, along = lane_along(lanes), count = 1 << lanes.along;
  cells[item] = value;
  GROUP_BARRIER();
  for (int reach = 1; reach < count; reach <<= 1) {
    if (along >= reach) value = plus(cells[item - (reach << lanes.across)], value);
    GROUP_BARRIER();
    cells[item] = value;
    GROUP_BARRIER();
  }
  number before = along > 0 ? cells[item - (1 << lanes.across)] : 0;
  *total = cells[item + ((count - 1 - along) << lanes.across)];
  GROUP_BARRIER();
  return before;
}

/* Running sums within each chunk, from its entry of `carries` if those are given. An item takes
 * neighbouring positions, and all items go round equally often, for the barriers' sake. */
KERNEL scan_lines(output sums, input x, input carries, ARGS gpu_scan_args args) {
  SHARED number cells[GPU_GROUP_SIZE];
  const gpu_lines *lines = &args.lines;
  line self = find_line(lines);
  number carry = carries && self.has_task ? READ(number, carries, self.result) : 0;
  for (gpu_index done = 0; done < lines->chunk; done = POSITION(lines, done, GPU_BATCH)) {
    gpu_index first = done + lane_along(lines->lanes) * GPU_BATCH, at[GPU_BATCH];
    number xs[GPU_BATCH], own = 0, total;
    FOR_BATCH(k) {
      gpu_index position = args.reverse ? self.end - 1 - first - k : self.begin + first + k;
      at[k] = first + k < self.end - self.begin ? self.origin + position * lines->inner : -1;
      xs[k] = at[k] >= 0 ? load(x, lines->dtype, at[k]) : 0;
      own = plus(own, xs[k]);
    }
    number sum = plus(carry, sum_before(own, lines->lanes, cells, &total));
    FOR_BATCH(k) {
      number next = plus(sum, xs[k]);
      if (at[k] >= 0) store(sums, lines->result_dtype, at[k], args.exclusive ? sum : next);
      sum = next;
    }
    carry = plus(carry, total);
  }
}

#if NUMBER_IS_REAL
/* Each row is one chunk. An item writes only what no other reads, so `y` may be `x`. */
KERNEL softmax_lines(output y, input x, ARGS gpu_softmax_args args) {
  SHARED number cells[GPU_GROUP_SIZE];
  const gpu_lines *lines = &args.lines;
  line self = find_line(lines);
  number peak = reduce_chunk(GPU_MAXIMUM, x, lines, self, cells);
  long_sum powers = {0, 0, 0};
  gpu_index first = self.origin + lane_along(lines->lanes), end = self.origin + self.end;
  for (gpu_index at = first; at < end; at = POSITION(lines, at, 1)) {
    powers.low += exp(load(x, lines->dtype, at) - peak);
    count_term(&powers);
  }
  number total = combine_along(GPU_ADD, powers.high + powers.low, lines->lanes, cells);
  number log_total = log(total);
  for (gpu_index at = first; at < end; at = POSITION(lines, at, 1)) {
    number shifted = load(x, lines->dtype, at) - peak;
    store(y, lines->dtype, at, args.takes_log ? shifted - log_total : exp(shifted) / total);
  }
}
#endif

/* A merge sort that keeps only the best of each run. An item finds its element's rank in the new
 * run, and puts its index there; its value too, in the last pass. */

FUNCTION void place_by_rank(output indices, output values, const gpu_sort_args *args, gpu_index row,
                            gpu_index run, gpu_index rank, gpu_index index, number value) {
  if (rank >= args->to.kept.value) return;
  gpu_index slot = (row * args->to.runs.value + run) * args->to.kept.value + rank;
  store_integer(indices, args->index_dtype, slot, index);
  if (values) store(values, args->dtype, slot, value);
}

FUNCTION number key_at(input x, const gpu_sort_args *args, gpu_index row, gpu_index index) {
  return key_of(load(x, args->dtype, row * args->length + index), false);
}

/* The first pass, from runs of one element. */
KERNEL rank_in_runs(output indices, output values, input x, ARGS gpu_sort_args args) {
  gpu_index row = ITEM_INDEX;
  if (row >= args.count) return;
  gpu_index index = peel(&row, args.from.runs), run = index / args.to.span, rank = 0;
  number value = load(x, args.dtype, ITEM_INDEX), key = key_of(value, false);
  gpu_index begin = run * args.to.span, end = lesser(begin + args.to.span, args.length);
  for (gpu_index other = begin; other < end; other++)
    rank += is_better(key_at(x, &args, row, other), other, key, index);
  place_by_rank(indices, values, &args, row, run, rank, index, value);
}

/* Not positive for a run past the row's end. */
FUNCTION gpu_index filled_slots(const gpu_sort_args *args, gpu_index run) {
  return lesser(args->from.kept.value, args->length - run * args->from.span);
}

KERNEL merge_runs(output indices, output values, input x, input earlier, ARGS gpu_sort_args args) {
  gpu_index row = ITEM_INDEX;
  if (row >= args.count) return;
  gpu_index rank = peel(&row, args.from.kept), run = peel(&row, args.from.runs);
  if (rank >= filled_slots(&args, run)) return;
  gpu_index index = load_integer(earlier, args.index_dtype, ITEM_INDEX);
  number value = load(x, args.dtype, row * args.length + index), key = key_of(value, false);

  gpu_index partner = (row * args.from.runs.value + (run ^ 1)) * args.from.kept.value;
  gpu_index better = 0, bound = filled_slots(&args, run ^ 1);
  while (better < bound) {
    gpu_index middle = (better + bound) >> 1;
    gpu_index other = load_integer(earlier, args.index_dtype, partner + middle);
    if (is_better(key_at(x, &args, row, other), other, key, index))
      better = middle + 1;
    else
      bound = middle;
  }
  place_by_rank(indices, values, &args, row, run >> 1, rank + better, index, value);
}
