#include "runtime/device/name.h"

#include <limits.h>

#include "core/mem.h"

enum { LONGEST_NAME = 1024 };

const device_name device_name_any = {
    .replica = DEVICE_ANY, .task = DEVICE_ANY, .id = DEVICE_ANY, .canonical = ""};

static intern_table spellings = INTERN_TABLE_INIT;

typedef struct parser {
  const char *at;
  bool out_of_memory;
} parser;

static bool take(parser *in, const char *prefix) {
  size_t length = strlen(prefix);
  if (strncmp(in->at, prefix, length) != 0) return false;
  in->at += length;
  return true;
}

static bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

static bool take_word(parser *in, interned *out) {
  *out = NULL;
  if (take(in, "*")) return true;
  size_t length = 0;
  while (text_is_word_byte(in->at[length])) length++;
  if (length == 0 || in->at[0] == '_' || is_digit(in->at[0])) return false;
  in->out_of_memory = !(*out = intern_bytes(in->at, length));
  in->at += length;
  return !in->out_of_memory;
}

static bool take_number(parser *in, int *out) {
  *out = DEVICE_ANY;
  if (take(in, "*")) return true;
  if (!is_digit(*in->at)) return false;
  for (*out = 0; is_digit(*in->at); in->at++) {
    if (*out > (INT_MAX - (*in->at - '0')) / 10) return false;
    *out = *out * 10 + (*in->at - '0');
  }
  return true;
}

static bool take_part(parser *in, device_name *name) {
  if (take(in, "/job:")) return take_word(in, &name->job);
  if (take(in, "/replica:")) return take_number(in, &name->replica);
  if (take(in, "/task:")) return take_number(in, &name->task);
  if (take(in, "/device:")) {
    name->id = DEVICE_ANY;
    return take_word(in, &name->type) && (!take(in, ":") || take_number(in, &name->id));
  }
  bool is_cpu = take(in, "/cpu:") || take(in, "/CPU:");
  if (!is_cpu && !take(in, "/gpu:") && !take(in, "/GPU:")) return false;
  in->out_of_memory = !(name->type = intern(is_cpu ? "CPU" : "GPU"));
  return !in->out_of_memory && take_number(in, &name->id);
}

static interned canonical_form(const device_name *name) {
  text form = {0};
  if (name->job) text_format(&form, "/job:%s", name->job);
  if (name->replica != DEVICE_ANY) text_format(&form, "/replica:%d", name->replica);
  if (name->task != DEVICE_ANY) text_format(&form, "/task:%d", name->task);
  if (name->type && name->id == DEVICE_ANY) text_format(&form, "/device:%s:*", name->type);
  if (name->type && name->id != DEVICE_ANY)
    text_format(&form, "/device:%s:%d", name->type, name->id);
  interned canonical = form.failed ? NULL : intern(text_string(&form));
  text_destroy(&form);
  return canonical;
}

static TF_Code refuse_length(const char *spelling, TF_Status *status) {
  return status_invalid(status, "the device name %s, written in full, has more than %d bytes",
                        QUOTED(spelling), LONGEST_NAME);
}

static COLD TF_Code parse_and_keep(const char *spelling, size_t length, const device_name **out,
                                   TF_Status *status) {
  if (length > LONGEST_NAME) return refuse_length(spelling, status);
  device_name name = device_name_any;
  parser in = {strcmp(spelling, "/") == 0 ? "" : spelling, false};
  bool valid = true;
  while (valid && *in.at) valid = take_part(&in, &name);
  if (!valid && !in.out_of_memory)
    return status_invalid(status,
                          "%s is not a device name; write one like '/device:GPU:0' or "
                          "'/job:localhost/replica:0/task:0/device:CPU:0'",
                          QUOTED(spelling));

  if (!valid || !(name.canonical = canonical_form(&name))) return status_no_memory(status);
  /* The canonical form can be longer than the spelling, and must be within the limit too. */
  if (strlen(name.canonical) > LONGEST_NAME) return refuse_length(spelling, status);
  device_name *kept = mem_alloc(sizeof *kept);
  if (!kept) return status_no_memory(status);
  *kept = name;
  const intern_record *record = intern_add(&spellings, spelling, length, kept);
  if (!record || record->value != kept) mem_free(kept);
  if (!record) return status_no_memory(status);
  *out = record->value;
  return TF_OK;
}

TF_Code device_name_parse(const char *spelling, const device_name **out, TF_Status *status) {
  if (!spelling || !spelling[0]) {
    *out = &device_name_any;
    return TF_OK;
  }
  size_t length = strlen(spelling);
  const intern_record *record = intern_find(&spellings, spelling, length);
  if (UNLIKELY(!record)) return parse_and_keep(spelling, length, out, status);
  *out = record->value;
  return TF_OK;
}

bool device_name_fits(const device_name *pattern, const device_name *device) {
  return (!pattern->job || pattern->job == device->job) &&
         (pattern->replica == DEVICE_ANY || pattern->replica == device->replica) &&
         (pattern->task == DEVICE_ANY || pattern->task == device->task) &&
         (!pattern->type || pattern->type == device->type) &&
         (pattern->id == DEVICE_ANY || pattern->id == device->id);
}
