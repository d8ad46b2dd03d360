#include "core/tstring.h"

#include <stdlib.h>
#include <string.h>

#include "core/object.h"
#include "core/string_ledger.h"

enum { HEAP_GRAIN = 16 };

/* Heap bytes that are noted in a ledger (see string_ledger.h) are followed by the address of their
 * element, so that freeing them through a copy of it can reach the ledger too. An even capacity
 * marks them: TensorFlow's code and ours otherwise make only odd ones, so a noted string adds 1. */
static bool is_noted(const tstring_layout *string) { return string->large.capacity % 2 == 0; }

static const TF_TString *noted_element(const tstring_layout *string) {
  const TF_TString *element;
  memcpy(&element, string->large.bytes + string->large.capacity + 1, sizeof(void *));
  return element;
}

void TF_StringInit(TF_TString *tstr) {
  if (tstr) *tstr = (TF_TString){0};
}

TF_TString_Type TF_StringGetType(const TF_TString *tstr) {
  if (!tstr) return TF_TSTR_SMALL;
  return (TF_TString_Type)(((const tstring_layout *)tstr)->small.tagged_size & TF_TSTR_TYPE_MASK);
}

size_t TF_StringGetSize(const TF_TString *tstr) {
  const tstring_layout *string = (const tstring_layout *)tstr;
  if (!string) return 0;
  switch (TF_StringGetType(tstr)) {
    case TF_TSTR_SMALL: return string->small.tagged_size >> TSTRING_TYPE_BITS;
    case TF_TSTR_OFFSET: return string->offset.tagged_size >> TSTRING_TYPE_BITS;
    default: return string->large.tagged_size >> TSTRING_TYPE_BITS;
  }
}

size_t TF_StringGetCapacity(const TF_TString *tstr) {
  if (!tstr) return 0;
  switch (TF_StringGetType(tstr)) {
    case TF_TSTR_SMALL: return TSTRING_SMALL_CAPACITY;
    case TF_TSTR_LARGE:
      return ((const tstring_layout *)tstr)->large.capacity -
             is_noted((const tstring_layout *)tstr);
    default: return 0;
  }
}

const char *TF_StringGetDataPointer(const TF_TString *tstr) {
  const tstring_layout *string = (const tstring_layout *)tstr;
  if (!string) return NULL;
  switch (TF_StringGetType(tstr)) {
    case TF_TSTR_SMALL: return string->small.bytes;
    case TF_TSTR_LARGE: return string->large.bytes;
    case TF_TSTR_OFFSET: return (const char *)string + string->offset.distance;
    default: return string->view.bytes;
  }
}

void TF_StringDealloc(TF_TString *tstr) {
  if (TF_StringGetType(tstr) == TF_TSTR_LARGE) {
    const tstring_layout *string = (const tstring_layout *)tstr;
    if (is_noted(string)) string_ledger_forget(noted_element(string), string->large.bytes);
    free(string->large.bytes);
    TF_StringInit(tstr);
    return;
  }
  object_header *object = tstr ? object_header_in(tstr) : NULL;
  if (!object) return;
  TF_StringInit(tstr);
  object_release(object);
}

void tstring_free_noted(TF_TString *element, const char *bytes) {
  const tstring_layout *string = (const tstring_layout *)element;
  if (TF_StringGetType(element) == TF_TSTR_LARGE && string->large.bytes == bytes &&
      is_noted(string) && noted_element(string) == element)
    free(string->large.bytes);
}

/* A heap string keeps its capacity while the bytes fit, and halves it when they need less than
 * half. */
static size_t capacity_for(const TF_TString *string, size_t size) {
  size_t capacity = TF_StringGetCapacity(string);
  if (size < TF_StringGetSize(string) && size < capacity / 2)
    return capacity / 2 | (HEAP_GRAIN - 1);
  return size > capacity ? size | (HEAP_GRAIN - 1) : capacity;
}

/* Makes `fresh` a heap string of `size` undefined bytes, which is to replace `element`. Returns
 * those bytes, or NULL if memory ran out. */
static char *make_large(tstring_layout *fresh, const TF_TString *element, size_t size) {
  if (size > SIZE_MAX >> TSTRING_TYPE_BITS) return NULL;
  _Atomic(const char *) *entry = string_ledger_entry(element);
  size_t capacity = capacity_for(element, size) + (entry != NULL);
  char *bytes = malloc(capacity + 1 + (entry ? sizeof(void *) : 0));
  if (!bytes) return NULL;
  fresh->large.tagged_size = size << TSTRING_TYPE_BITS | TF_TSTR_LARGE;
  fresh->large.capacity = capacity;
  fresh->large.bytes = bytes;
  if (entry) {
    memcpy(bytes + capacity + 1, &element, sizeof(void *));
    atomic_store_explicit(entry, bytes, memory_order_relaxed);
  }
  return bytes;
}

bool tstring_assign(TF_TString *string, const char *bytes, size_t size) {
  tstring_layout fresh = {0};
  char *copy = fresh.small.bytes;
  if (size <= TSTRING_SMALL_CAPACITY)
    fresh.small.tagged_size = (uint8_t)(size << TSTRING_TYPE_BITS);
  else
    copy = make_large(&fresh, string, size);
  if (copy && size) {
    memcpy(copy, bytes, size);
    copy[size] = '\0';
  }
  TF_StringDealloc(string);
  *(tstring_layout *)string = fresh;
  return copy != NULL;
}

bool tstring_copy(TF_TString *to, const TF_TString *from) {
  object_header *object = object_header_in(from);
  if (!object) return tstring_assign(to, TF_StringGetDataPointer(from), TF_StringGetSize(from));
  TF_TString held = *from;
  refcount_retain(&object->refs);
  TF_StringDealloc(to);
  *to = held;
  return true;
}

void TF_StringCopy(TF_TString *dst, const char *src, size_t size) {
  if (dst) tstring_assign(dst, src, src ? size : 0);
}

void TF_StringAssignView(TF_TString *dst, const char *src, size_t size) {
  if (!dst) return;
  TF_StringDealloc(dst);
  TF_StringInit(dst);
  ((tstring_layout *)dst)->view.tagged_size = (src ? size : 0) << TSTRING_TYPE_BITS | TF_TSTR_VIEW;
  ((tstring_layout *)dst)->view.bytes = src;
}
