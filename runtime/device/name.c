#include "runtime/device/name.h"

#include <limits.h>

#include "core/mem.h"

enum { LONGEST_NAME = 1024 };

const device_name device_name_any = {
    .replica = DEVICE_ANY, .task = DEVICE_ANY, .id = DEVICE_ANY, .canonical = ""};

static intern_table spellings = INTERN_TABLE_INIT;

typedef struct parsed_name {
  intern_value base;
  device_name name;
} parsed_name;

typedef struct parser {
  const char *at;
  intern_refs *holder;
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
  in->out_of_memory = !(*out = intern_held(in->holder, in->at, length));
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

static interned canonical_form(intern_refs *holder, const device_name *name) {
  text form = {0};
  if (name->job) text_format(&form, "/job:%s", name->job);
  if (name->replica != DEVICE_ANY) text_format(&form, "/replica:%d", name->replica);
  if (name->task != DEVICE_ANY) text_format(&form, "/task:%d", name->task);
  if (name->type && name->id == DEVICE_ANY) text_format(&form, "/device:%s:*", name->type);
  if (name->type && name->id != DEVICE_ANY)
    text_format(&form, "/device:%s:%d", name->type, name->id);
  interned canonical = form.failed ? NULL : intern_held(holder, text_string(&form), form.length);
  text_destroy(&form);
  return canonical;
}

static TF_Code refuse_length(const char *spelling, TF_Status *status) {
  return status_invalid(status, "the device name %s, written in full, has more than %d bytes",
                        QUOTED(spelling), LONGEST_NAME);
}

static COLD TF_Code parse(const char *spelling, parsed_name *out, TF_Status *status) {
  device_name *name = &out->name;
  parser in = {strcmp(spelling, "/") == 0 ? "" : spelling, .holder = &out->base.parts};
  bool valid = true;
  while (valid && *in.at) valid = take_part(&in, name);
  if (!valid && !in.out_of_memory)
    return status_invalid(status,
                          "%s is not a device name; write one like '/device:GPU:0' or "
                          "'/job:localhost/replica:0/task:0/device:CPU:0'",
                          QUOTED(spelling));
  if (!valid || !(name->canonical = canonical_form(in.holder, name)))
    return status_no_memory(status);
  /* The canonical form can be longer than the spelling, and must be within the limit too. */
  return strlen(name->canonical) > LONGEST_NAME ? refuse_length(spelling, status) : TF_OK;
}

static const device_name *name_in(const intern_record *record) {
  return record ? &((const parsed_name *)record->value)->name : NULL;
}

const device_name *device_name_find(const char *spelling) {
  if (!spelling || !spelling[0]) return &device_name_any;
  return name_in(intern_find(&spellings, spelling, strlen(spelling)));
}

TF_Code device_name_parse(intern_refs *holder, const char *spelling, const device_name **out,
                          TF_Status *status) {
  const device_name *name = device_name_find(spelling);
  if (UNLIKELY(!name)) {
    size_t length = strlen(spelling);
    if (length > LONGEST_NAME) return refuse_length(spelling, status);
    parsed_name *parsed = mem_alloc(sizeof *parsed);
    if (!parsed) return status_no_memory(status);
    *parsed = (parsed_name){.name = device_name_any};
    parsed->name.owner = &parsed->base;
    TF_Code code = parse(spelling, parsed, status);
    if (code != TF_OK) {
      intern_value_delete(&parsed->base);
      return code;
    }
    name = name_in(intern_add(&spellings, holder, spelling, length, &parsed->base));
    if (!name) return status_no_memory(status);
  }
  *out = name;
  return TF_OK;
}

TF_Code device_name_hold(intern_refs *holder, const device_name *name, TF_Status *status) {
  return !name->owner || intern_hold(holder, name->owner->record) ? TF_OK
                                                                  : status_no_memory(status);
}

void device_name_retain(const device_name *name) {
  if (name && name->owner) intern_retain(name->owner->record);
}

void device_name_release(const device_name *name) {
  if (name && name->owner) intern_release(name->owner->record);
}

bool device_name_fits(const device_name *pattern, const device_name *device) {
  return (!pattern->job || pattern->job == device->job) &&
         (pattern->replica == DEVICE_ANY || pattern->replica == device->replica) &&
         (pattern->task == DEVICE_ANY || pattern->task == device->task) &&
         (!pattern->type || pattern->type == device->type) &&
         (pattern->id == DEVICE_ANY || pattern->id == device->id);
}
