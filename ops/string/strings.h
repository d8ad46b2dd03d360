/* What the ops on strings share. String tensors are always in host memory, and ops/elements.h
 * reads their elements.
 *
 * A string is any run of bytes: it need not be UTF-8, may hold NULs, and need not end with one. */
#ifndef OPYARD_OPS_STRING_STRINGS_H
#define OPYARD_OPS_STRING_STRINGS_H

#include "ops/attributes.h"
#include "ops/sparse/rows.h"

static inline bool string_is(TF_StringView string, const char *spelling) {
  return text_spells(string.data, string.len, spelling);
}

/* memcpy, without a call for up to 24 bytes. */
static ALWAYS_INLINE void string_copy_bytes(char *to, TF_StringView from) {
  size_t length = from.len;
  if (length > 24) {
    memcpy(to, from.data, length);
  } else if (length >= 8) {
    memcpy(to, from.data, 8);
    memcpy(to + length / 2 - 4, from.data + length / 2 - 4, 8);
    memcpy(to + length - 8, from.data + length - 8, 8);
  } else if (length >= 4) {
    memcpy(to, from.data, 4);
    memcpy(to + length - 4, from.data + length - 4, 4);
  } else if (length > 0) {
    to[0] = from.data[0];
    to[length / 2] = from.data[length / 2];
    to[length - 1] = from.data[length - 1];
  }
}

static inline void string_append(text *out, TF_StringView string) {
  bool fits = out->data && string.len < out->capacity - out->length;
  if (UNLIKELY(!fits)) {
    text_add_bytes(out, string.data, string.len);
    return;
  }
  string_copy_bytes(out->data + out->length, string);
  out->length += string.len;
  out->data[out->length] = '\0';
}

/* For a message. */
#define QUOTED_STRING(string) QUOTED_BYTES((string).data, (string).len)

/* Copies other bytes into an element of a string tensor. Fails only if memory ran out. */
static inline TF_Code string_set(TF_Tensor *tensor, int64_t index, TF_StringView value,
                                 TF_Status *status) {
  TF_TString *element = (TF_TString *)tensor_data(tensor) + index;
  tstring_layout *string = (tstring_layout *)element;
  if (value.len > TSTRING_SMALL_CAPACITY || string->small.tagged_size != 0)
    return tstring_assign(element, value.data, value.len) ? TF_OK : status_no_memory(status);
  string->small.tagged_size = (uint8_t)(value.len << TSTRING_TYPE_BITS);
  string_copy_bytes(string->small.bytes, value);
  string->small.bytes[value.len] = '\0';
  return TF_OK;
}

/* The same with a text, which may have failed. It is emptied, and can serve the next element. */
TF_Code string_set_text(TF_Tensor *tensor, int64_t index, text *value, TF_Status *status);

/* ASCII white space, whatever the locale. */
static inline bool string_is_space(char byte) {
  return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

/* Without the white space at both ends. */
TF_StringView string_stripped(TF_StringView string);

/* The `item_work` (see ops/host.h) of spending this many nanoseconds on each byte of a typical
 * element, and on storing a result. */
int64_t strings_work(const TF_Tensor *strings, int ns_per_byte);

/* Appends element `index` of an output to `out`, which is empty. Several threads call it at once,
 * with a NULL status; a call that fails is then repeated for its message. */
typedef TF_Code (*string_maker)(const void *job, int64_t index, text *out, TF_Status *status);

/* Writes every element of an output, or fails the kernel. Does nothing for a NULL `output`. */
void strings_fill(TF_OpKernelContext *context, TF_Tensor *output, int64_t item_work,
                  string_maker make, const void *job);

/* The same where output 0, which this allocates, has one string for each string of input 0. */
typedef TF_Code (*string_function)(const void *state, TF_StringView input, text *out,
                                   TF_Status *status);
void strings_map(TF_OpKernelContext *context, int ns_per_byte, string_function function,
                 const void *state);

/* Sets an element of row splits. Fails if they are int32, and it does not fit. */
TF_Code strings_set_split(TF_Tensor *splits, int64_t index, int64_t value, TF_Status *status);

#endif
