#include "ops/list/list.h"

#include "ops/list/serial.h"
#include "runtime/device/device.h"

void list_destroy(void *fields) {
  tensor_list *self = fields;
  list_drop_memo(self);
  list_resize(self, 0, NULL);
  mem_free(self->items);
  mem_free((void *)self->element_shape.dims);
}

const object_type list_type = {"tensor list", sizeof(tensor_list), list_destroy, list_serialize};

TF_Code list_new(TF_TString *element, TF_DataType dtype, shape element_shape, tensor_list **out,
                 TF_Status *status) {
  tensor_list *self = *out = object_new(&list_type, NULL, 0, element);
  if (!self) return status_no_memory(status);
  self->dtype = dtype;
  self->max_count = LIST_NO_LIMIT;
  if (element_shape.rank > 0) {
    size_t size = (size_t)element_shape.rank * sizeof(int64_t);
    int64_t *dims = mem_alloc(size);
    if (!dims) return status_no_memory(status);
    self->element_shape.dims = memcpy(dims, element_shape.dims, size);
  }
  self->element_shape.rank = element_shape.rank;
  return TF_OK;
}

TF_Code list_copy(TF_TString *element, const tensor_list *source, tensor_list **out,
                  TF_Status *status) {
  STATUS_RETURN_IF_ERROR(list_new(element, source->dtype, source->element_shape, out, status));
  tensor_list *self = *out;
  self->max_count = source->max_count;
  STATUS_RETURN_IF_ERROR(list_resize(self, source->count, status));
  for (int64_t i = 0; i < source->count; i++)
    if (source->items[i].storage)
      STATUS_RETURN_IF_ERROR(tensor_init_shared(&self->items[i], &source->items[i], status));
  return TF_OK;
}

TF_Code list_open(const TF_TString *element, TF_TString *decoded, const tensor_list **out,
                  TF_Status *status) {
  if (LIKELY(*out = object_in(element, &list_type))) return TF_OK;
  const object_header *other = object_header_in(element);
  if (other)
    return status_invalid(status, "the variant holds a %s, not a tensor list", other->type->name);
  TF_Code code =
      list_decode(TF_StringGetDataPointer(element), TF_StringGetSize(element), decoded, status);
  *out = object_in(decoded, &list_type);
  return code;
}

TF_Code list_resize(tensor_list *self, int64_t count, TF_Status *status) {
  if (count > INT32_MAX)
    return status_invalid(status, "a list cannot have %lld items; the limit is %d",
                          (long long)count, INT32_MAX);
  if (count > self->capacity) {
    int64_t capacity = count > 2 * self->capacity ? count : 2 * self->capacity;
    TF_Tensor *items = mem_resize(self->items, (size_t)capacity * sizeof *items);
    if (!items) return status_no_memory(status);
    self->items = items;
    self->capacity = capacity;
  }
  while (self->count > count) tensor_clear(&self->items[--self->count]);
  while (self->count < count) self->items[self->count++].storage = NULL;
  return TF_OK;
}

TF_Code list_item_init(TF_Tensor *item, const TF_Tensor *source, TF_Status *status) {
  return UNLIKELY(source->storage->expires) ? device_duplicate(item, source, status)
                                            : tensor_init_shared(item, source, status);
}

TF_Code list_item_init_part(TF_Tensor *item, shape dims, const TF_Tensor *source, int64_t first,
                            TF_Status *status) {
  tensor_layout layout;
  STATUS_RETURN_IF_ERROR(tensor_layout_init(&layout, source->dtype, dims, status));
  if (layout.count == 0) return tensor_init_host(item, &layout, status);
  size_t offset = (size_t)first * dtype_size(source->dtype);
  /* If the next part cannot be a span, this one would keep the whole alive for little gain. */
  if (!source->storage->expires && device_can_span(NULL, offset) &&
      device_can_span(NULL, layout.bytes))
    return device_tensor_span(item, &layout, source, offset, status);
  STATUS_RETURN_IF_ERROR(tensor_init_host(item, &layout, status));
  TF_Code code = tensor_copy_elements(tensor_data(item), (char *)tensor_data(source) + offset,
                                      layout.dtype, (size_t)layout.count, status);
  if (code != TF_OK) tensor_clear(item);
  return code;
}
