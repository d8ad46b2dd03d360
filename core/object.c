#include "core/object.h"

#include "core/mem.h"

void *object_new(const object_type *type, const void *label, size_t label_size,
                 TF_TString *element) {
  char *fields = mem_zeroed(1, type->size + sizeof(object_header) + label_size + 1);
  if (!fields) return NULL;
  object_header *header = (object_header *)(void *)(fields + type->size);
  refcount_init(&header->refs);
  header->type = type;
  if (label_size) memcpy(header->label, label, label_size);
  TF_StringAssignView(element, header->label, label_size);
  ((object_element *)element)->seal = object_seal(header->label);
  return fields;
}

void object_release(object_header *header) {
  static THREAD_LOCAL object_header *waiting;
  static THREAD_LOCAL bool is_destroying;
  if (!refcount_release(&header->refs)) return;
  header->next_to_destroy = waiting;
  waiting = header;
  if (is_destroying) return;
  is_destroying = true;
  while ((header = waiting)) {
    waiting = header->next_to_destroy;
    void *fields = object_fields(header);
    header->type->destroy(fields);
    mem_free(fields);
  }
  is_destroying = false;
}
