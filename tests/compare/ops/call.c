#include "call.h"

#include <inttypes.h>
#include <string.h>

attr *call_attr(const call *request, const char *name) {
  for (int i = 0; i < request->attr_count; i++) {
    if (strcmp(request->attrs[i].name, name) == 0) return (attr *)&request->attrs[i];
  }
  return NULL;
}

bool call_has_string(const call *request, const char *name, const char *value) {
  const attr *found = call_attr(request, name);
  return found && found->kind == ATTR_STRING && strcmp(found->string, value) == 0;
}

static void print_list(const attr *value) {
  const array *values = &value->values;
  int64_t count = value->kind == ATTR_SHAPES ? value->shape_count : shape_count(values->shape);
  putchar('[');
  for (int64_t i = 0; i < count; i++) {
    if (i > 0) putchar(',');
    if (value->kind == ATTR_SHAPES) print_shape(value->shapes[i]);
    if (value->kind == ATTR_ARRAY) print_element(values, i);
    if (value->kind == ATTR_TYPES) printf("%s", type_name((TF_DataType)array_int(values, i)));
  }
  putchar(']');
}

static void print_attr(const attr *value) {
  printf(" %s=", value->name);
  switch (value->kind) {
    case ATTR_INT: printf("%" PRId64, value->number); break;
    case ATTR_BOOL: printf(value->number ? "true" : "false"); break;
    case ATTR_TYPE: printf("%s", type_name((TF_DataType)value->number)); break;
    case ATTR_FLOAT: printf("%.9g", (double)value->real); break;
    case ATTR_STRING: printf("\"%s\"", value->string); break;
    case ATTR_TENSOR: printf("(below)"); break;
    case ATTR_INTS:
    case ATTR_SHAPE: print_shape(value->list); break;
    default: print_list(value);
  }
}

void print_call(const call *request, int64_t element_limit) {
  printf("  %s%s", request->question == INFER_SHAPES ? "inferring shapes of " : "", request->op);
  for (int i = 0; i < request->attr_count; i++) print_attr(&request->attrs[i]);
  if (request->question == EXECUTE) {
    printf(" (intra-op threads %d, inputs %s)", request->threads,
           request->gives_inputs ? "given away" : "kept");
  }
  for (int i = 0; i < request->list_count; i++)
    printf(" (a list of %d at input %d)", request->lists[i].length, request->lists[i].start);
  putchar('\n');
  for (int i = 0; i < request->input_count; i++) {
    printf("    input %d: ", i);
    print_array(&request->inputs[i], element_limit);
  }
  for (int i = 0; i < request->attr_count; i++) {
    if (request->attrs[i].kind != ATTR_TENSOR) continue;
    printf("    %s: ", request->attrs[i].name);
    print_array(&request->attrs[i].values, element_limit);
  }
}

void print_outcome(const char *library, const outcome *result, int64_t element_limit) {
  static const char *const names[TF_DATA_LOSS + 2] = {
      [TF_OK] = "OK",
      [TF_INVALID_ARGUMENT] = "INVALID_ARGUMENT",
      [TF_NOT_FOUND] = "NOT_FOUND",
      [TF_RESOURCE_EXHAUSTED] = "RESOURCE_EXHAUSTED",
      [TF_FAILED_PRECONDITION] = "FAILED_PRECONDITION",
      [TF_OUT_OF_RANGE] = "OUT_OF_RANGE",
      [TF_UNIMPLEMENTED] = "UNIMPLEMENTED",
      [TF_INTERNAL] = "INTERNAL"};
  printf("  %s: ", library);
  if (result->crashed || names[result->code]) {
    printf("%s", result->crashed ? "crashed" : names[result->code]);
  } else {
    printf("code %d", result->code);
  }
  printf(" %.*s\n", (int)strcspn(result->message, "\n"), result->message);
  for (int i = 0; i < result->output_count; i++) {
    printf("    output %d: ", i);
    print_array(&result->outputs[i], element_limit);
  }
}
