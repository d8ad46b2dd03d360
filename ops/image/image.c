#include "ops/image/image.h"

TF_Code image_rule_input(const rule_inputs *inputs, int index, const char *what, int rank,
                         int64_t *dims, TF_Status *status) {
  shape given = rule_shape(inputs, index);
  STATUS_RETURN_IF_ERROR(rule_rank(given, rank, what, status));
  for (int i = 0; i < rank; i++)
    if (!rule_merge_dim(&dims[i], rule_dim(given, i)))
      return status_invalid(status, "%s is %s, but its dimension %d must be %lld", what,
                            SHAPE_STRING(given), i, (long long)dims[i]);
  return TF_OK;
}

TF_Code image_rule_resized(const rule_inputs *inputs, int size_index, const char *size_name,
                           shape_buffer *out, TF_Status *status) {
  rule_ints size;
  STATUS_RETURN_IF_ERROR(shape_buffer_set_rank(out, IMAGE_RANK, status));
  STATUS_RETURN_IF_ERROR(image_rule_input(inputs, 0, "images", IMAGE_RANK, out->dims, status));
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, size_index, 1, 1, size_name, &size, status));
  if (size.count != 2 && size.count != SHAPE_UNKNOWN)
    return status_invalid(status, "%s has %lld elements, but needs a height and a width", size_name,
                          (long long)size.count);
  for (int i = 0; i < 2; i++) {
    int64_t side = size.known ? rule_int_at(&size, i) : SHAPE_UNKNOWN;
    if (size.known && side < 1)
      return status_invalid(status, "element %d of %s is %lld, but must be 1 or more", i, size_name,
                            (long long)side);
    out->dims[IMAGE_HEIGHT + i] = side;
  }
  return TF_OK;
}

TF_Code image_rule_sides(shape images, int64_t most, const char *what, TF_Status *status) {
  for (int axis = IMAGE_HEIGHT; axis <= IMAGE_WIDTH; axis++)
    if (rule_dim(images, axis) == 0 || rule_dim(images, axis) > most)
      return status_invalid(status, "%s is %s, but its height and width must be in [1, %lld]", what,
                            SHAPE_STRING(images), (long long)most);
  return TF_OK;
}
