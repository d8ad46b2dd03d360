/* Matching and replacing with RE2's regular expressions. The Static ops take the pattern as an
 * attribute and compile it once; the others compile an input in each run.
 *
 * RE2 has locks of its own, in each pattern and for the whole process. So a fork waits while it
 * works, or the child could find one of them held. */
#include "core/fork.h"
#include "ops/host.h"
#include "ops/library.h"
#include "ops/string/re2/module.h"
#include "ops/string/strings.h"

#define RE2_FUNCTIONS(X, table)   \
  X(table, opyard_re2_new)        \
  X(table, opyard_re2_delete)     \
  X(table, opyard_re2_error)      \
  X(table, opyard_re2_full_match) \
  X(table, opyard_re2_replace)
OPTIONAL_LIBRARY(re2, RE2_FUNCTIONS, .file = OPYARD_RE2_MODULE, .package = "libre2-dev",
                 .is_module = true);

static TF_Code require_re2(const attr_set *attrs UNUSED, TF_Status *status) {
  return OPYARD_HAS_RE2 ? optional_library_open(&re2_library, status)
                        : optional_library_not_built("libre2-dev and g++", status);
}

enum { RE2_NS_PER_BYTE = 8, ASCII_COUNT = 128 };

typedef struct regex {
  opyard_re2 *compiled;
  TF_StringView rewrite;
  bool replaces_all;
  /* Whether the pattern matches just the single bytes that are marked in `members`. */
  bool is_byte_class;
  bool members[UINT8_MAX + 1];
} regex;

/* `*out` is to be deleted whatever the outcome. */
static TF_Code compile(TF_StringView pattern, opyard_re2 **out, TF_Status *status) {
  fork_defer();
  *out = re2.opyard_re2_new(pattern.data, pattern.len);
  fork_allow();
  if (!*out) return status_no_memory(status);
  const char *error = re2.opyard_re2_error(*out);
  if (!error) return TF_OK;
  return status_invalid(status, "the pattern %s is not in RE2's syntax: %s", QUOTED_STRING(pattern),
                        QUOTED(error));
}

/* Negative if memory ran out. */
static int full_match(const opyard_re2 *compiled, TF_StringView input) {
  fork_defer();
  int matches = re2.opyard_re2_full_match(compiled, input.data, input.len);
  fork_allow();
  return matches;
}

/* Whether a valid pattern is one pair of brackets around ASCII characters and ranges. It says no to
 * whatever could reach beyond ASCII: negation, named classes, and escaped letters and digits. */
static bool is_ascii_class(TF_StringView pattern) {
  if (pattern.len < 3 || pattern.data[0] != '[' || pattern.data[1] == '^') return false;
  for (size_t i = 1; i < pattern.len; i++) {
    char byte = pattern.data[i];
    if (byte == ']') return i == pattern.len - 1;
    if (byte == '[' || (uint8_t)byte >= ASCII_COUNT) return false;
    if (byte == '\\' && ++i < pattern.len && text_is_word_byte(pattern.data[i])) return false;
  }
  return false;
}

/* Removing or replacing punctuation is the commonest use of these ops. RE2 starts a search for
 * every match, which takes many times as long as looking each byte up in a table. */
static void tabulate_class(regex *self, TF_StringView pattern) {
  self->is_byte_class = self->replaces_all && is_ascii_class(pattern) &&
                        !memchr(self->rewrite.data, '\\', self->rewrite.len);
  for (int byte = 0; self->is_byte_class && byte < ASCII_COUNT; byte++) {
    int matches = full_match(self->compiled, (TF_StringView){&(char){(char)byte}, 1});
    self->members[byte] = matches > 0;
    self->is_byte_class = matches >= 0;
  }
}

static void destroy_static(void *state) {
  regex *self = state;
  if (self) re2.opyard_re2_delete(self->compiled);
  mem_free(self);
}

static void *create_static(TF_OpKernelConstruction *construction) {
  regex *self = kernel_new_state(construction, sizeof *self);
  if (!self || compile(string_of_attr(kernel_attr(construction, "pattern")), &self->compiled,
                       &construction->status) == TF_OK)
    return self;
  destroy_static(self);
  return NULL;
}

static void *create_static_replace(TF_OpKernelConstruction *construction) {
  regex *self = create_static(construction);
  if (!self) return NULL;
  self->rewrite = string_of_attr(kernel_attr(construction, "rewrite"));
  self->replaces_all = kernel_attr(construction, "replace_global").bits;
  tabulate_class(self, string_of_attr(kernel_attr(construction, "pattern")));
  return self;
}

typedef struct matching {
  const opyard_re2 *compiled;
  const TF_Tensor *input;
  bool *output;
  atomic_bool ran_out;
} matching;

static void match_range(void *job, int64_t begin, int64_t end) {
  matching *self = job;
  for (int64_t i = begin; i < end; i++) {
    int matches = full_match(self->compiled, string_at(self->input, i));
    self->output[i] = matches > 0;
    if (matches < 0) self->ran_out = true;
  }
}

static void compute_static_match(void *state, TF_OpKernelContext *context) {
  const TF_Tensor *input = context->inputs[0];
  TF_Tensor *output = kernel_allocate_output(context, 0, tensor_shape(input));
  if (!output) return;
  matching job = {((const regex *)state)->compiled, input, tensor_data(output), false};
  kernel_parallel_for(context, input->count, strings_work(input, RE2_NS_PER_BYTE), match_range,
                      &job);
  if (job.ran_out) status_no_memory(&context->status);
}

static void append(void *out, const char *bytes, size_t length) {
  text_add_bytes(out, bytes, length);
}

static TF_Code replace_matches(const void *state, TF_StringView input, text *out,
                               TF_Status *status) {
  const regex *self = state;
  fork_defer();
  bool is_done = re2.opyard_re2_replace(self->compiled, input.data, input.len, self->rewrite.data,
                                        self->rewrite.len, self->replaces_all, append, out);
  fork_allow();
  return is_done ? TF_OK : status_no_memory(status);
}

static TF_Code replace_bytes(const void *state, TF_StringView input, text *out,
                             TF_Status *status UNUSED) {
  const regex *self = state;
  size_t kept = 0;
  for (size_t i = 0; i < input.len; i++) {
    if (!self->members[(uint8_t)input.data[i]]) continue;
    string_append(out, (TF_StringView){input.data + kept, i - kept});
    if (self->rewrite.len > 0) string_append(out, self->rewrite);
    kept = i + 1;
  }
  text_add_bytes(out, input.data + kept, input.len - kept);
  return TF_OK;
}

static void compute_static_replace(void *state, TF_OpKernelContext *context) {
  if (((const regex *)state)->is_byte_class)
    strings_map(context, 1, replace_bytes, state);
  else
    strings_map(context, RE2_NS_PER_BYTE, replace_matches, state);
}

static TF_Code rule_dynamic(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  for (int i = 1; i < inputs->count; i++)
    STATUS_RETURN_IF_ERROR(
        rule_rank(rule_shape(inputs, i), 0, i == 1 ? "the pattern" : "the rewrite", status));
  shape_buffer_set(out, rule_shape(inputs, 0));
  return TF_OK;
}

SHAPE_FUNCTION(infer_dynamic, rule_dynamic)

/* The state is NULL for a match, and else the attribute replace_global. */
static void compute_dynamic(void *state, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer unused;
  if (rule_dynamic(&inputs, &unused, &context->status) != TF_OK) return;
  regex self = {.replaces_all = state && ((const attr_value *)state)->bits};
  if (state) self.rewrite = string_at(context->inputs[2], 0);
  if (compile(string_at(context->inputs[1], 0), &self.compiled, &context->status) == TF_OK)
    (state ? compute_static_replace : compute_static_match)(&self, context);
  re2.opyard_re2_delete(self.compiled);
}

static const builtin_op ops[] = {
    OP("StaticRegexFullMatch", rule_infer_unchanged,
       KERNEL(.devices = ON_CPU, .code = {.require = require_re2,
                                          .create = create_static,
                                          .compute = compute_static_match,
                                          .destroy = destroy_static})),
    OP("StaticRegexReplace", rule_infer_unchanged,
       KERNEL(.devices = ON_CPU, .code = {.require = require_re2,
                                          .create = create_static_replace,
                                          .compute = compute_static_replace,
                                          .destroy = destroy_static})),
    OP("RegexFullMatch", infer_dynamic,
       KERNEL(.devices = ON_CPU, .code = {.require = require_re2, .compute = compute_dynamic})),
    OP("RegexReplace", infer_dynamic,
       KERNEL(.devices = ON_CPU, .code = {.require = require_re2,
                                          .create = kernel_keep_attr,
                                          .compute = compute_dynamic,
                                          .destroy = mem_free,
                                          .data = "replace_global"})),
};

OP_TABLE(string_regex_ops, ops);
