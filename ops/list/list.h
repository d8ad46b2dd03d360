/* A tensor list is a sequence of tensors of one dtype, held by a scalar variant tensor. Loops use
 * one to read an input a step at a time, and to collect their results.
 *
 * A list is a value: an op that changes one gives a new list, and leaves its input as it was. But
 * if nothing else can see the input, the op changes it in place, so that a push or a set takes
 * constant time. The items share their bytes with the tensors that were put in, and are in host
 * memory. */
#ifndef OPYARD_OPS_LIST_LIST_H
#define OPYARD_OPS_LIST_LIST_H

#include "core/tensor.h"

enum { LIST_NO_LIMIT = -1 };

/* What a kernel has computed from the items from `first` on, for its own later runs. It is no part
 * of the list's value, and only the sole holder of a list may touch it. */
typedef struct list_memo {
  const void *owner; /* that kernel, or NULL */
  int64_t first;
  TF_Tensor value;
} list_memo;

typedef struct tensor_list {
  TF_DataType dtype;
  int32_t max_count;   /* for TensorListPushBack; or LIST_NO_LIMIT */
  shape element_shape; /* partial. Not every op checks an item against it, so readers must. */
  TF_Tensor *items;    /* one that is unset has never been written, and reads as zeros */
  int64_t count, capacity;
  list_memo memo;
} tensor_list;

static inline void list_drop_memo(tensor_list *self) {
  self->memo.owner = NULL;
  tensor_clear(&self->memo.value);
}

extern const object_type list_type;
/* An optional has the fields of a list, whose items can have any dtypes. */
extern const object_type optional_type;

/* Releases what a tensor_list holds. A zeroed one is empty. */
void list_destroy(void *fields);

/* These make an empty element hold a new list: one without items, or one that shares those of
 * `source`. On failure the element may hold an incomplete list, and is the caller's to deallocate.
 */
TF_Code list_new(TF_TString *element, TF_DataType dtype, shape element_shape, tensor_list **out,
                 TF_Status *status);
TF_Code list_copy(TF_TString *element, const tensor_list *source, tensor_list **out,
                  TF_Status *status);

/* Finds the list that a variant element stands for. If the element holds it serialized, it is
 * decoded into the empty element `decoded`, which the caller deallocates whatever the outcome. */
TF_Code list_open(const TF_TString *element, TF_TString *decoded, const tensor_list **out,
                  TF_Status *status);

/* Drops the items from `count` on, or adds unset ones. A failure changes nothing. */
TF_Code list_resize(tensor_list *self, int64_t count, TF_Status *status);

/* These two initialize an unset tensor that a list may keep: with the value of `source`, or with
 * those of its elements that start at `first`. They share its bytes where they can. */
TF_Code list_item_init(TF_Tensor *item, const TF_Tensor *source, TF_Status *status);
TF_Code list_item_init_part(TF_Tensor *item, shape dims, const TF_Tensor *source, int64_t first,
                            TF_Status *status);

/* Moves `item` to an index that the list has, and leaves it unset. */
static inline void list_put(tensor_list *self, int64_t index, TF_Tensor *item) {
  tensor_clear(&self->items[index]);
  self->items[index] = *item;
  item->storage = NULL;
}

#endif
