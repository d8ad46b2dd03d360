#include "coverage.h"

#include <ctype.h>
#include <glob.h>
#include <opyard/opyard.h>
#include <stdlib.h>
#include <string.h>
#include <tensorflow/c/c_api_experimental.h>

#include "registry_checks.h"
#include "subjects.h"

static bool has_subject(const char *op) {
  for (const subject_table *table = subject_tables(); table; table = table->next) {
    for (int i = 0; i < table->count; i++) {
      if (strcmp(table->rows[i].op, op) == 0) return true;
    }
  }
  return false;
}

/* Whether the op has state, or takes or gives a handle, a reference or a function. */
static bool needs_several_calls(const opyard_op_def *op) {
  static const char *const signs[] = {": resource", "* resource", ": variant", "* variant",
                                      "Ref(",       ": func",     "list(func)"};
  TF_Status *status = TF_NewStatus();
  bool found = TF_OpIsStateful(opyard_op_def_name(op), status);
  TF_DeleteStatus(status);
  for (opyard_part part = OPYARD_PART_INPUT; part <= OPYARD_PART_ATTR; part++) {
    for (int i = 0; opyard_op_def_part_name(op, part, i); i++) {
      char *spec = opyard_op_def_part_spec(op, part, i, NULL);
      for (int j = 0; spec && j < COUNT(signs); j++) found |= strstr(spec, signs[j]) != NULL;
      opyard_free(spec);
    }
  }
  return found;
}

static bool has_word(const char *source, const char *end, const char *word) {
  for (const char *at = source; (at = strstr(at, word)) && at < end; at++) {
    if (at > source && !isalnum((unsigned char)at[-1]) && !isalnum((unsigned char)at[strlen(word)]))
      return true;
  }
  return false;
}

/* The source of each transcript program that has a recording, and then NULL. */
static char **read_programs(const char *folder) {
  glob_t found;
  if (glob(scratch_printf("%s/recorded/*.txt", folder), 0, NULL, &found) != 0)
    fail("%s has no recordings", folder);
  char **sources = scratch((found.gl_pathc + 1) * sizeof *sources);
  for (size_t i = 0; i < found.gl_pathc; i++) {
    const char *name = strrchr(found.gl_pathv[i], '/') + 1;
    sources[i] = read_file(scratch_printf("%s/%.*s.c", folder, (int)strlen(name) - 4, name)).bytes;
  }
  globfree(&found);
  return sources;
}

static bool is_compared(char *const *sources, const opyard_op_def *op) {
  const char *name = opyard_op_def_name(op);
  if (has_subject(name)) return true;
  bool anywhere = needs_several_calls(op);
  for (; *sources; sources++) {
    const char *end = anywhere ? strchr(*sources, '\0') : strstr(*sources, "\n#");
    if (end && has_word(*sources, end, name)) return true;
  }
  return false;
}

int count_uncompared_ops(const char *folder) {
  char **sources = read_programs(folder);
  const opyard_op_def **all = opyard_registry_ops(NULL, NULL);
  int ops = 0, uncompared = 0;
  for (const opyard_op_def **op = all; op && *op; op++) {
    if (!has_kernels(opyard_op_def_name(*op))) continue;
    ops++;
    if (is_compared(sources, *op)) continue;
    printf("FAILED %s: it has a kernel, but no comparison; see tests/compare/ops/coverage.h\n",
           opyard_op_def_name(*op));
    uncompared++;
  }
  if (ops == 0) fail("no op has a kernel");
  printf("%d of %d ops with kernels are compared.\n", ops - uncompared, ops);
  opyard_free(all);
  scratch_release();
  return uncompared;
}
