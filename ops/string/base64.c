/* Base64 in the alphabet for URLs, which has '-' and '_' (RFC 4648, section 5). */
#include "ops/string/strings.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

static TF_Code encode(const void *pad, TF_StringView input, text *out, TF_Status *status UNUSED) {
  if (!text_reserve(out, input.len / 3 * 4 + 4)) return TF_OK;
  char *digit = out->data;
  uint32_t bits = 0;
  int held = 0;
  for (size_t i = 0; i < input.len; i++) {
    bits = bits << 8 | (uint8_t)input.data[i];
    for (held += 8; held >= 6; held -= 6) *digit++ = alphabet[bits >> (held - 6) & 63];
  }
  if (held > 0) *digit++ = alphabet[bits << (6 - held) & 63];
  while (((const attr_value *)pad)->bits && (digit - out->data) % 4 != 0) *digit++ = '=';
  out->length = (size_t)(digit - out->data);
  return TF_OK;
}

static void compute_encode(void *pad, TF_OpKernelContext *context) {
  strings_map(context, 2, encode, pad);
}

enum { NO_DIGIT = 64 };

/* Its state is the value of each byte as a digit. */
static void *create_decode(TF_OpKernelConstruction *construction) {
  uint8_t *values = kernel_new_state(construction, UINT8_MAX + 1);
  if (!values) return NULL;
  memset(values, NO_DIGIT, UINT8_MAX + 1);
  for (int i = 0; i < NO_DIGIT; i++) values[(uint8_t)alphabet[i]] = (uint8_t)i;
  return values;
}

static TF_Code decode(const void *state, TF_StringView input, text *out, TF_Status *status) {
  const uint8_t *values = state;
  size_t length = input.len;
  if (length % 4 == 1)
    return status_invalid(status, "no bytes have a base64 form of %zu characters", length);
  for (int i = 0; i < 2 && input.len % 4 == 0 && length > 0 && input.data[length - 1] == '='; i++)
    length--;
  if (!text_reserve(out, length)) return TF_OK;
  char *byte = out->data;
  uint32_t bits = 0;
  for (size_t i = 0; i < length; i++) {
    uint32_t value = values[(uint8_t)input.data[i]];
    if (value == NO_DIGIT)
      return status_invalid(status,
                            "byte %zu is %s, but base64 for URLs has letters, digits, '-' and '_'",
                            i, QUOTED_BYTES(input.data + i, 1));
    bits = bits << 6 | value;
    /* Each digit but the first of four completes a byte, and leaves 4, 2 or 0 bits over. */
    if (i % 4 != 0) *byte++ = (char)(bits >> (6 - i % 4 * 2));
  }
  out->length = (size_t)(byte - out->data);
  return TF_OK;
}

static void compute_decode(void *values, TF_OpKernelContext *context) {
  strings_map(context, 1, decode, values);
}

static const builtin_op ops[] = {
    OP("EncodeBase64", rule_infer_unchanged,
       KERNEL(.devices = ON_CPU, KERNEL_MOVES_WITH(compute_encode, "pad"))),
    OP("DecodeBase64", rule_infer_unchanged,
       KERNEL(.devices = ON_CPU, KERNEL_CREATED(create_decode, compute_decode))),
};

OP_TABLE(string_base64_ops, ops);
