/* scaling_apply, for one width of vector. See simd_levels.inc. */
#include "devices/cpu/vector.inc"

VECTOR_INLINE void VECTORED(scale_rows)(scaling how, scaled_rows block, bool adds, bool clamps) {
  const int64_t rest = block.columns % LANES, whole = block.columns - rest;
  const VECTOR least = REPEATED(how.least), most = REPEATED(how.most);
  for (; block.rows > 0; block.rows--, block.from += block.from_stride) {
    for (int64_t j = 0; j < whole; j += LANES) {
      VECTOR x = MULTIPLY_ADD(AT(how.offsets + j), AT(block.from + j), AT(how.scales + j));
      if (adds) x += AT(how.residual + j);
      AT(block.to + j) = clamps ? AT_MOST(AT_LEAST(x, least), most) : x;
    }
    if (rest) {
      VECTOR x = MULTIPLY_ADD(LOAD_FIRST(how.offsets + whole, rest),
                              LOAD_FIRST(block.from + whole, rest),
                              LOAD_FIRST(how.scales + whole, rest));
      if (adds) x += LOAD_FIRST(how.residual + whole, rest);
      STORE_FIRST(block.to + whole, rest, clamps ? AT_MOST(AT_LEAST(x, least), most) : x);
    }
    block.to += block.to_stride;
    if (adds) how.residual += block.to_stride;
  }
}

static VECTOR_TARGET void VECTORED(scale)(const scaling *how, const scaled_rows *block) {
  if (how->residual)
    VECTORED(scale_rows)(*how, *block, true, how->clamps);
  else if (how->clamps)
    VECTORED(scale_rows)(*how, *block, false, true);
  else
    VECTORED(scale_rows)(*how, *block, false, false);
}
