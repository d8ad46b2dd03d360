/* Moving elements of any dtype, as words of their size or larger. */

typedef gpu_uint128 word;

FUNCTION word word_of(gpu_uint64 low, gpu_uint64 high) {
  word value;
  value.x = low;
  value.y = high;
  return value;
}

FUNCTION word load_word(input buffer, int size, gpu_index at) {
  if (size == 16) return READ(word, buffer, at);
  if (size == 8) return word_of(READ(gpu_uint64, buffer, at), 0);
  if (size == 4) return word_of(READ(unsigned, buffer, at), 0);
  if (size == 2) return word_of(READ(unsigned short, buffer, at), 0);
  return word_of(READ(unsigned char, buffer, at), 0);
}

FUNCTION void store_word(output buffer, int size, gpu_index at, word value) {
  if (size == 16)
    ((GLOBAL word *)buffer)[at] = value;
  else if (size == 8)
    WRITE(gpu_uint64, buffer, at, value.x);
  else if (size == 4)
    WRITE(unsigned, buffer, at, value.x);
  else if (size == 2)
    WRITE(unsigned short, buffer, at, value.x);
  else
    WRITE(unsigned char, buffer, at, value.x);
}

KERNEL copy_words(output to, input from, ARGS gpu_move_args args) {
  if (batch_index(0) >= args.walk.count) return;
  gpu_index to_at[GPU_BATCH];
  word values[GPU_BATCH];
  FOR_BATCH(k) {
    place at = locate(&args.walk, batch_index_below(k, args.walk.count));
    to_at[k] = at.in[0];
    values[k] = load_word(from, args.size, at.in[1]);
  }
  FOR_BATCH(k) {
    if (batch_index(k) < args.walk.count) store_word(to, args.size, to_at[k], values[k]);
  }
}

KERNEL fill_words(output to, ARGS gpu_move_args args) {
  if (ITEM_INDEX >= args.walk.count) return;
  store_word(to, args.size, locate(&args.walk, ITEM_INDEX).in[0],
             word_of(args.value[0], args.value[1]));
}

KERNEL select_words(output to, input conditions, input thens, input elses,
                    ARGS gpu_move_args args) {
  if (ITEM_INDEX >= args.walk.count) return;
  place at = locate(&args.walk, ITEM_INDEX);
  bool holds = READ(unsigned char, conditions, at.in[1]) != 0;
  store_word(to, args.size, at.in[0],
             load_word(holds ? thens : elses, args.size, holds ? at.in[2] : at.in[3]));
}

#define TILE GPU_TRANSPOSE_TILE

/* A group turns one tile over in shared memory, so that it both reads and writes in order. */
KERNEL transpose_words(output to, input from, ARGS gpu_transpose_args args) {
  /* The extra column spreads a column's elements over the memory's banks. */
  SHARED gpu_uint64 tile[TILE][TILE + 1];
  gpu_index matrix = GROUP_INDEX, down = peel(&matrix, args.tiles);
  gpu_index left = peel(&down, args.tiles_across) * TILE, top = down * TILE;
  place at = locate(&args.walk, matrix);
  int lane = ITEM_IN_GROUP % TILE;
  for (int n = ITEM_IN_GROUP / TILE; n < TILE; n += GPU_GROUP_SIZE / TILE) {
    if (top + lane < args.rows && left + n < args.columns)
      tile[lane][n] =
          load_word(from, args.size, at.in[1] + (left + n) * args.from_stride + top + lane).x;
  }
  GROUP_BARRIER();
  for (int n = ITEM_IN_GROUP / TILE; n < TILE; n += GPU_GROUP_SIZE / TILE) {
    if (top + n < args.rows && left + lane < args.columns)
      store_word(to, args.size, at.in[0] + (top + n) * args.to_stride + left + lane,
                 word_of(tile[n][lane], 0));
  }
}

/* Stores the word of `from` at `at`, or zero without reading it. */
FUNCTION void move_or_clear(output to, input from, int size, bool moves, gpu_index at) {
  word value = word_of(0, 0);
  if (moves) value = load_word(from, size, at);
  store_word(to, size, ITEM_INDEX, value);
}

KERNEL gather_words(output to, input params, input indices, output faults,
                    ARGS gpu_gather_args args) {
  gpu_index table = ITEM_INDEX;
  if (table >= args.count) return;
  gpu_index within = peel(&table, args.run), pick = peel(&table, args.picks);
  gpu_index position = quotient(table, args.tables_per_batch) * args.picks.value + pick;
  gpu_index choice = load_integer(indices, args.index_dtype, position);
  bool is_valid = choice >= 0 && choice < args.choices;
  if (!is_valid && within == 0) report_fault(faults, args.check, position, choice);
  move_or_clear(to, params, args.size, is_valid,
                (table * args.choices + (is_valid ? choice : 0)) * args.run.value + within);
}

KERNEL mark_hot_words(output to, input indices, input on, input off, ARGS gpu_one_hot_args args) {
  gpu_index outer = ITEM_INDEX;
  if (outer >= args.count) return;
  gpu_index inner = peel(&outer, args.inner), level = peel(&outer, args.depth);
  bool is_hot = load_integer(indices, args.index_dtype, outer * args.inner.value + inner) == level;
  store_word(to, args.size, ITEM_INDEX, load_word(is_hot ? on : off, args.size, 0));
}

KERNEL keep_band_words(output to, input from, ARGS gpu_band_args args) {
  gpu_index matrix = ITEM_INDEX;
  if (matrix >= args.count) return;
  gpu_index column = peel(&matrix, args.columns), row = peel(&matrix, args.rows);
  move_or_clear(to, from, args.size, row - column <= args.lower && column - row <= args.upper,
                ITEM_INDEX);
}

KERNEL cut_patch_words(output to, input images, ARGS gpu_patches_args args) {
  gpu_index rest = ITEM_INDEX;
  if (rest >= args.count) return;
  gpu_index channel = peel(&rest, args.depth);
  gpu_index x = peel(&rest, args.x.taps) * args.x.dilation - args.x.before;
  gpu_index y = peel(&rest, args.y.taps) * args.y.dilation - args.y.before;
  gpu_index group = peel(&rest, args.groups);
  gpu_index image = args.first + rest;
  x += peel(&image, args.x.output) * args.x.stride;
  y += peel(&image, args.y.output) * args.y.stride;
  bool is_inside = y >= 0 && y < args.y.input && x >= 0 && x < args.x.input;
  gpu_index pixel = is_inside ? (image * args.y.input + y) * args.x.input + x : 0;
  move_or_clear(to, images, args.size, is_inside,
                (pixel * args.groups.value + group) * args.depth.value + channel);
}
