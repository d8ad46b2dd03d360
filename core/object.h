/* An object is what an element of a resource or variant tensor stands for: a variable, a tensor
 * list, a table. It is counted, and a descriptor gives its type.
 *
 * Such an element is a TF_TString, like that of a string tensor. One that holds an object reads as
 * the object's label, for example a variable's serialized handle. Copying it with tstring_copy adds
 * a reference, and deallocating or overwriting it drops one. So an op that can move strings can
 * move objects, and knows nothing of their types:
 *
 *   static const object_type table_type = {"table", sizeof(table), destroy_table};
 *
 *   table *made = object_new(&table_type, NULL, 0, tensor_data(output));
 *   table *found = object_in(tensor_data(input), &table_type);
 *
 * An element that came from a TensorProto or another process holds only bytes. The ops of a type
 * decode those when they meet them. */
#ifndef OPYARD_CORE_OBJECT_H
#define OPYARD_CORE_OBJECT_H

#include "core/refcount.h"
#include "core/status.h"
#include "tensorflow/c/tf_buffer.h"
#include "tensorflow/c/tf_tstring.h"

/* Its address is the type's identity, so it must outlive the objects. */
typedef struct object_type {
  const char *name;
  size_t size; /* of an object's fields; a multiple of 8 */
  /* Releases what the fields hold. Objects that lose their last reference meanwhile are destroyed
   * after it has returned, so nesting takes no stack. */
  void (*destroy)(void *fields);
  /* Fills an empty buffer with what a TensorProto holds for the object. If NULL, that is the label.
   */
  TF_Code (*serialize)(const void *fields, TF_Buffer *out, TF_Status *status);
} object_type;

/* One block holds the fields, this header and the label, in that order. */
typedef struct object_header {
  refcount refs;
  const object_type *type;
  struct object_header *next_to_destroy;
  char label[];
} object_header;

/* An element that holds an object is a view of its label. A view leaves the last word of a
 * TF_TString unused, and here that word is a seal computed from the label's address. Programs built
 * on TensorFlow's headers leave old bytes in that word, so a flag would not do. */
typedef struct __attribute__((may_alias)) object_element {
  size_t tagged_size;
  char *label;
  uintptr_t seal;
} object_element;

static inline uintptr_t object_seal(const char *label) {
  return (uintptr_t)label ^ 0xb7e151628aed2a6b;
}

/* NULL if the element holds no object. */
static inline object_header *object_header_in(const TF_TString *element) {
  const object_element *view = (const object_element *)element;
  return (view->tagged_size & TF_TSTR_TYPE_MASK) == TF_TSTR_VIEW &&
                 view->seal == object_seal(view->label)
             ? (object_header *)(void *)(view->label - sizeof(object_header))
             : NULL;
}

static inline void *object_fields(const object_header *header) {
  return (char *)header - header->type->size;
}

/* The fields of the element's object if that is of `type`, else NULL. They last while an element
 * holds the object. */
static inline void *object_in(const TF_TString *element, const object_type *type) {
  object_header *header = object_header_in(element);
  return header && header->type == type ? (char *)header - type->size : NULL;
}

/* Whether no other element holds this one's object. */
static inline bool object_is_exclusive(const TF_TString *element) {
  return refcount_is_one(&object_header_in(element)->refs);
}

/* Makes an empty element hold a new object, and returns its zeroed fields. NULL if memory ran out.
 */
void *object_new(const object_type *type, const void *label, size_t label_size,
                 TF_TString *element);

void object_release(object_header *header);

#endif
