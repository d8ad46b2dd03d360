/* The inner loops of the strided copy. Each moves one plane, two dimensions of units, where a unit
 * is an element or a short run of them. */
#ifndef OPYARD_DEVICES_CPU_MOVE_PLANES_H
#define OPYARD_DEVICES_CPU_MOVE_PLANES_H

#include <string.h>

#include "ops/strided_map.h"

/* Unlike a map's, these strides count bytes. */
typedef struct plane {
  strided_dim inner, outer;
  int64_t unit; /* its bytes */
  bool is_far;  /* part of a copy too large for the caches, which goes on along `inner` */
} plane;

/* No plane is larger, except one for plane_copy_rows. */
enum { PLANE_MAX_BYTES = 32 * 1024 };

/* False if memory ran out. */
typedef bool (*plane_copier)(char *to, const char *from, const plane *self);

/* Any plane of plain bytes. */
bool plane_copy_units(char *to, const char *from, const plane *self);
/* Any plane whose units are single boxed elements. */
bool plane_copy_strings(char *to, const char *from, const plane *self);
/* `inner` is dense on both sides. */
bool plane_copy_rows(char *to, const char *from, const plane *self);
/* `inner` is dense in the target, and repeats in the source. */
bool plane_fill_rows(char *to, const char *from, const plane *self);
/* `inner` is dense in the target, and `outer` in the source. */
bool plane_transpose(char *to, const char *from, const plane *self);

/* Up to this many bytes, a few moves beat a call to memcpy. */
enum { PLANE_SHORT_RUN = 64 };

static ALWAYS_INLINE void plane_move_ends(char *to, const char *from, int64_t size, size_t width) {
  memcpy(to, from, width);
  memcpy(to + size - width, from + size - width, width);
}

/* memcpy for a loop that moves many runs of one size, which is not 0. */
static ALWAYS_INLINE void plane_move(char *to, const char *from, int64_t size) {
  if (__builtin_constant_p(size) || size > PLANE_SHORT_RUN)
    memcpy(to, from, (size_t)size);
  else if (size >= 32)
    plane_move_ends(to, from, size, 32);
  else if (size >= 16)
    plane_move_ends(to, from, size, 16);
  else if (size >= 8)
    plane_move_ends(to, from, size, 8);
  else if (size >= 4)
    plane_move_ends(to, from, size, 4);
  else if (size >= 2)
    plane_move_ends(to, from, size, 2);
  else
    *to = *from;
}

/* Calls an ALWAYS_INLINE function whose last argument is a size in bytes, with a constant there
 * for the common sizes. */
#define PLANE_FOR_SIZE(size, function, ...) \
  ((size) == 4   ? function(__VA_ARGS__, 4) \
   : (size) == 8 ? function(__VA_ARGS__, 8) \
   : (size) == 2 ? function(__VA_ARGS__, 2) \
   : (size) == 1 ? function(__VA_ARGS__, 1) \
                 : function(__VA_ARGS__, size))

#endif
