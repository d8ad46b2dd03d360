/* PrintV2 and Print, the only ops through which the library writes to the host's streams. */
#include <stdio.h>

#include "core/log.h"
#include "ops/string/files.h"
#include "ops/string/format.h"

typedef struct destination {
  FILE *stream;
  TF_StringView file; /* without a stream: its name, or else empty for the log */
  opyard_log_level level;
  TF_StringView end;
} destination;

static TF_Code read_destination(const attr_set *attrs, destination *out, TF_Status *status) {
  static const char file_scheme[] = "file://";
  TF_StringView name;
  STATUS_RETURN_IF_ERROR(rule_attr_string(attrs, "end", &out->end, status));
  STATUS_RETURN_IF_ERROR(rule_attr_string(attrs, "output_stream", &name, status));
  if (string_is(name, "stdout") || string_is(name, "stderr"))
    out->stream = string_is(name, "stdout") ? stdout : stderr;
  else if (strncmp(name.data, file_scheme, sizeof file_scheme - 1) == 0)
    out->file = name;
  else if (string_is(name, "log(warning)") || string_is(name, "log(error)"))
    out->level = OPYARD_LOG_WARNING;
  else if (!string_is(name, "log(info)"))
    return status_invalid(status,
                          "output_stream is %s, but must be stdout, stderr, log(info), "
                          "log(warning), log(error) or file://PATH",
                          QUOTED_STRING(name));
  return TF_OK;
}

CREATE_FUNCTION(create_print_v2, destination, read_destination)

static void infer_print_v2(TF_ShapeInferenceContext *context, TF_Status *status) {
  if (read_destination(&context->attrs, &(destination){0}, status) == TF_OK)
    rule_rank(context->inputs[0], 0, "the input", status);
}

/* One write, so that threads' messages do not mix. As in TensorFlow, a stream that cannot be
 * written does not fail the run. */
static void print_to_stream(FILE *stream, const text *message) {
  (void)fwrite(message->data, 1, message->length, stream);
  (void)fflush(stream);
}

static void print_to_log(opyard_log_level level, const text *message) {
  for (const char *line = message->data, *end = line + message->length; line < end;) {
    size_t length = strcspn(line, "\n");
    log_line(level, "%.*s", length < INT16_MAX ? (int)length : INT16_MAX, line);
    line += length + 1;
  }
}

static void compute_print_v2(void *state, TF_OpKernelContext *context) {
  const destination *to = state;
  TF_Status *status = &context->status;
  if (rule_rank(tensor_shape(context->inputs[0]), 0, "the input", status) != TF_OK) return;
  text message = {0}, path = {0};
  string_append(&message, string_at(context->inputs[0], 0));
  string_append(&message, to->end);
  if (message.failed)
    status_no_memory(status);
  else if (to->stream)
    print_to_stream(to->stream, &message);
  else if (to->file.len == 0)
    print_to_log(to->level, &message);
  else if (files_path_of(to->file, &path, status) == TF_OK)
    files_write_in_place(path.data, "ae", (TF_StringView){message.data, message.length}, status);
  text_destroy(&message);
  text_destroy(&path);
}

typedef struct printer {
  TF_StringView message;
  int most_runs; /* that print; negative for all */
  int at_ends;
  _Atomic int64_t runs;
} printer;

static TF_Code read_printer(const attr_set *attrs, printer *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_attr_string(attrs, "message", &out->message, status));
  STATUS_RETURN_IF_ERROR(
      rule_attr_int_between(attrs, "first_n", INT32_MIN, INT32_MAX, &out->most_runs, status));
  return rule_attr_int_between(attrs, "summarize", INT32_MIN, INT32_MAX, &out->at_ends, status);
}

CREATE_FUNCTION(create_print, printer, read_printer)
UNCHANGED_SHAPE_FUNCTION(infer_print, printer, read_printer)

static void compute_print(void *state, TF_OpKernelContext *context) {
  printer *self = state;
  if (!kernel_share_output(context, 0, context->inputs[0]) ||
      (self->most_runs >= 0 && self->runs++ >= self->most_runs))
    return;
  text message = {0};
  string_append(&message, self->message);
  for (int i = 1; i < context->plan->input_count; i++) {
    bool is_scalar = context->inputs[i]->rank == 0;
    if (is_scalar) text_add(&message, "[");
    format_tensor(&message, context->inputs[i], self->at_ends);
    if (is_scalar) text_add(&message, "]");
  }
  text_add(&message, "\n");
  if (message.failed)
    status_no_memory(&context->status);
  else
    print_to_stream(stderr, &message);
  text_destroy(&message);
}

static const builtin_op ops[] = {
    OP("PrintV2", infer_print_v2,
       KERNEL(.devices = ON_CPU, .code = {.create = create_print_v2,
                                          .compute = compute_print_v2,
                                          .destroy = mem_free,
                                          .is_disposable = true})),
    OP("Print", infer_print,
       KERNEL(.devices = ON_CPU, KERNEL_CREATED(create_print, compute_print))),
};

OP_TABLE(string_print_ops, ops);
