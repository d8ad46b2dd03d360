#include "ops/attributes.h"

TF_Code rule_attr_string(const attr_set *attrs, const char *name, TF_StringView *out,
                         TF_Status *status) {
  attr_value value;
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, name, ATTR_STRING, false, &value, status));
  *out = string_of_attr(value);
  return TF_OK;
}

TF_Code rule_attr_int_between(const attr_set *attrs, const char *name, int least, int most,
                              int *out, TF_Status *status) {
  int64_t value;
  STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, name, &value, status));
  if (value < least || value > most)
    return status_invalid(status, "%s is %lld, but must be in [%d, %d]", name, (long long)value,
                          least, most);
  *out = (int)value;
  return TF_OK;
}

TF_Code rule_attr_choice(const attr_set *attrs, const char *name, const char *const *choices,
                         int count, TF_Code refusal, int *out, TF_Status *status) {
  attr_value value;
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, name, ATTR_STRING, false, &value, status));
  for (*out = 0; *out < count; ++*out)
    if (text_spells(attr_bytes(value), attr_length(value), choices[*out])) return TF_OK;
  status_format(status, refusal, "%s is %s, but must be one of", name,
                QUOTED_BYTES(attr_bytes(value), attr_length(value)));
  for (int i = 0; i < count; i++) text_format(status_text(status), " '%s'", choices[i]);
  return refusal;
}
