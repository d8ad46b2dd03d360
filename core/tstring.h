/* TF_TString, for callers that must know when memory runs out. */
#ifndef OPYARD_CORE_TSTRING_H
#define OPYARD_CORE_TSTRING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/tf_tstring.h"

/* Programs built on TensorFlow's headers work on these bytes with inline code, malloc and free, so
 * neither the layout nor the allocator is ours to choose. The low two bits of the first byte hold
 * the type, and the size stands above them. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "only little-endian hosts are supported");

enum { TSTRING_TYPE_BITS = 2, TSTRING_SMALL_CAPACITY = sizeof(TF_TString) - 2 };

typedef union __attribute__((may_alias)) tstring_layout {
  struct {
    uint8_t tagged_size;
    char bytes[TSTRING_SMALL_CAPACITY + 1];
  } small;
  struct {
    size_t tagged_size;
    size_t capacity;
    char *bytes;
  } large;
  struct {
    uint32_t tagged_size;
    uint32_t distance;
  } offset;
  struct {
    size_t tagged_size;
    const char *bytes;
  } view;
} tstring_layout;

_Static_assert(sizeof(tstring_layout) == sizeof(TF_TString),
               "the public struct only reserves the space");

/* Leaves `string` empty on failure. `bytes` may point into it. */
bool tstring_assign(TF_TString *string, const char *bytes, size_t size);

/* The same with another element's bytes or, if that holds an object, with that object. */
bool tstring_copy(TF_TString *to, const TF_TString *from);

/* Frees `bytes`, which a ledger noted for `element`, if that still holds them. */
void tstring_free_noted(TF_TString *element, const char *bytes);

#endif
