#include "coverage.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <tensorflow/c/c_api.h>

#include "../wire.h"
#include "subjects.h"

enum { KERNEL_LIST_KERNEL = 1, KERNEL_OP = 1 }; /* field numbers */

/* The ops that one call cannot test, and the comparison that does. That file must name the op. */
static const struct {
  const char *pattern, *file;
} compared_elsewhere[] = {
    {"*PartitionedCall", "function_calls.c"},
    {"*If", "function_calls.c"},
    {"*While", "function_calls.c"},
    {"Collective*", "collectives.c"},
    {"*TensorList*", "lists.c"},
    {"*Var*", "variables.c"},
    {"*Resource*", "variables.c"},
    {"DisableCopyOnRead", "variables.c"},
    {"RestoreV2", "checkpoints.c"},
};

static bool has_subject(const char *op) {
  for (const subject *const *table = subject_tables; *table; table++) {
    for (const subject *row = *table; row->op; row++) {
      if (strcmp(row->op, op) == 0) return true;
    }
  }
  return false;
}

/* Whether the op's name is a word of the file. */
static bool file_names(const char *folder, const char *name, const char *op) {
  char path[4096], *line = NULL;
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "r");
  if (!file) fail("cannot open %s", path);
  bool found = false;
  for (size_t size = 0; !found && getline(&line, &size, file) >= 0;) {
    for (const char *at = line; !found && (at = strstr(at, op)); at++)
      found =
          at > line && !isalnum((unsigned char)at[-1]) && !isalnum((unsigned char)at[strlen(op)]);
  }
  free(line);
  fclose(file);
  return found;
}

static bool is_compared(const char *folder, const char *op) {
  bool found = has_subject(op);
  for (int i = 0; !found && i < COUNT(compared_elsewhere); i++) {
    found = fnmatch(compared_elsewhere[i].pattern, op, 0) == 0 &&
            file_names(folder, compared_elsewhere[i].file, op);
  }
  return found;
}

int count_uncompared_ops(const char *folder) {
  TF_Status *status = TF_NewStatus();
  TF_Buffer *buffer = TF_GetAllRegisteredKernels(status);
  if (!buffer) fail("%s", TF_Message(status));
  int ops = 0, uncompared = 0;
  char op[80] = "";
  wire_span kernels = {buffer->data, buffer->length};
  for (wire_field kernel; wire_find(&kernels, KERNEL_LIST_KERNEL, &kernel);) {
    wire_span name = wire_child(kernel.bytes, KERNEL_OP);
    if (wire_equals(name, op)) continue;
    snprintf(op, sizeof op, "%.*s", (int)name.size, name.data);
    ops++;
    if (is_compared(folder, op)) continue;
    printf(
        "FAILED %s: it has a kernel, so give it a row in *_cases.c, or name its test in "
        "coverage.c\n",
        op);
    uncompared++;
  }
  if (ops == 0) fail("no op has a kernel");
  printf("%d of %d ops with kernels are compared.\n", ops - uncompared, ops);
  TF_DeleteBuffer(buffer);
  TF_DeleteStatus(status);
  return uncompared;
}
