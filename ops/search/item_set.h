/* A hash set of the items of a tensor, which numbers them in the order in which they first appear.
 *
 * An item is a run of real numbers, bools or strings. Items are equal if their elements compare
 * equal, so the two zeros are the same, and an item with a NaN is unlike every other. */
#ifndef OPYARD_OPS_SEARCH_ITEM_SET_H
#define OPYARD_OPS_SEARCH_ITEM_SET_H

#include "ops/elements.h"

/* `count` items of `run` elements, side by side in host memory. */
typedef struct items {
  TF_DataType dtype;
  const void *data;
  int64_t count, run;
} items;

typedef struct item_set {
  items members;
  int64_t count;    /* of different items */
  TF_Tensor firsts; /* of int64: where each of those first appears, and then spare room */
  TF_Tensor table;  /* holds the slots */
  struct item_slot *slots;
  int bits;    /* of a slot's index */
  size_t mask; /* which has those bits set */
  uint64_t seed;
} item_set;

/* Adds all the items, and writes the number of each to `numbers` unless that is NULL. End the set
 * with item_set_destroy, whatever the outcome. */
TF_Code item_set_init(item_set *self, items members, const TF_Tensor *numbers, TF_Status *status);
void item_set_destroy(item_set *self);

/* `others` have the members' type and run. */
bool item_set_has(const item_set *self, const items *others, int64_t index);

#endif
