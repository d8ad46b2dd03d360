#include "cli/overwrite.h"

#include <fnmatch.h>
#include <fts.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct kind {
  const char *noun;
  const char *suffixes[2];
  const char *magic; /* how such a file starts; NULL if it has no fixed start */
} kinds[] = {
    [CLI_PICTURE] = {"a picture", {".dot", ".gv"}, "digraph placement {"},
    [CLI_TARGET] = {"a target", {".target"}, NULL},
    [CLI_ARRAY] = {"a .npy file", {".npy"}, "\x93NUMPY"},
};

static const char **outputs;
static size_t output_count;

/* Outputs */

static bool starts_with(const char *path, const char *magic) {
  FILE *in = fopen(path, "rb");
  if (!in) return false;
  while (*magic && fgetc(in) == (unsigned char)*magic) magic++;
  (void)fclose(in);
  return *magic == '\0';
}

static bool holds(const char *path, cli_output_kind kind) {
  if (kinds[kind].magic) return starts_with(path, kinds[kind].magic);
  opyard_registry *target = opyard_registry_load(path, NULL);
  bool is_target = target;
  opyard_registry_release(target);
  return is_target;
}

static bool is_named_as(const char *path, cli_output_kind kind) {
  const char *suffix = strrchr(path, '.'), *const *usual = kinds[kind].suffixes;
  return suffix && (!strcasecmp(suffix, usual[0]) || (usual[1] && !strcasecmp(suffix, usual[1])));
}

/* What an existing file is, if it is something that opyard reads; else NULL. */
static const char *kind_of_input(const char *path) {
  if (starts_with(path, "\177ELF")) return "a library or a program";
  if (holds(path, CLI_ARRAY)) return kinds[CLI_ARRAY].noun;
  opyard_model *model = opyard_model_load(path, NULL, cli_status());
  bool is_model = model || TF_GetCode(cli_status()) == TF_NOT_FOUND; /* for lack of tags */
  opyard_model_delete(model);
  TF_SetStatus(cli_status(), TF_OK, "");
  return is_model ? "a model" : holds(path, CLI_TARGET) ? kinds[CLI_TARGET].noun : NULL;
}

/* The absolute path without links, of a file that need not exist yet. To free. */
static char *resolve(const char *path) {
  char *whole = realpath(path, NULL);
  if (whole) return whole;
  const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
  char *given = cli_format("%.*s.", (int)(name - path), path), *folder = realpath(given, NULL);
  whole = cli_format("%s/%s", folder ? folder : given, name);
  free(folder);
  free(given);
  return whole;
}

/* A loader looks for these by name, so even a new one can hide a model or break it. */
static bool is_name_in_saved_model(const char *name) {
  static const char *const patterns[] = {"saved_model.pb",  "saved_model.pbtxt",
                                         "fingerprint.pb",  "keras_metadata.pb",
                                         "variables.index", "variables.data-*-of-*"};
  for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
    if (fnmatch(patterns[i], name, 0) == 0) return true;
  return false;
}

static void require_unique(const char *path) {
  char *real = resolve(path);
  bool is_unique = true;
  for (size_t i = 0; i < output_count && is_unique; i++) {
    char *other = resolve(outputs[i]);
    is_unique = strcmp(real, other) != 0;
    free(other);
  }
  bool hides_model = is_name_in_saved_model(strrchr(real, '/') + 1);
  free(real);
  if (!is_unique) cli_fail("two outputs cannot both go to '%s'", path);
  if (hides_model) cli_fail("will not write '%s', which is the name of a model's file", path);
}

static void require_replaceable(const char *path, cli_output_kind kind) {
  char *real = resolve(path); /* a link's own name says nothing */
  bool is_same_kind = holds(real, kind), has_usual_name = is_named_as(real, kind);
  const char *input = is_same_kind ? NULL : kind_of_input(real);
  free(real);
  if (input)
    cli_fail("will not write %s over '%s', which is %s. Name another file", kinds[kind].noun, path,
             input);
  if (!is_same_kind && !has_usual_name)
    cli_fail(
        "will not write %s over '%s', which holds something else. Name another file, or "
        "delete that one first",
        kinds[kind].noun, path);
}

void cli_declare_output(const char *path, cli_output_kind kind) {
  if (!path || cli_is_standard_output(path)) return;
  struct stat info;
  bool exists = stat(path, &info) == 0;
  if (exists && !S_ISREG(info.st_mode)) return;
  if (exists && info.st_size > 0) require_replaceable(path, kind);
  require_unique(path);
  outputs = cli_require(reallocarray((void *)outputs, output_count + 1, sizeof *outputs));
  outputs[output_count++] = path;
}

/* Inputs */

static bool is_file(const char *path, const struct stat *file) {
  struct stat info;
  return path && stat(path, &info) == 0 && S_ISREG(info.st_mode) && info.st_dev == file->st_dev &&
         info.st_ino == file->st_ino;
}

static void protect(const char *name, const struct stat *input) {
  for (size_t i = 0; i < output_count; i++)
    if (is_file(outputs[i], input))
      cli_fail("will not write over '%s', which is the input '%s'", outputs[i], name);
  if (is_file(getenv("OPYARD_TRACE"), input))
    cli_fail("will not write the trace of OPYARD_TRACE over the input '%s'", name);
}

void cli_protect_input(const char *path) {
  struct stat info;
  if (path && (strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &info) : stat(path, &info)) == 0)
    protect(path, &info);
}

static void protect_tree(const char *folder, const char *name) {
  char *roots[] = {cli_format("%s/%s", folder, name), NULL};
  FTS *walk = cli_require(fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, NULL));
  for (const FTSENT *entry; (entry = fts_read(walk));)
    if (entry->fts_info == FTS_F) protect(entry->fts_path, entry->fts_statp);
  fts_close(walk);
  free(roots[0]);
}

void cli_protect_model(const char *path) {
  static const char *const parts[] = {"saved_model.pb", "saved_model.pbtxt",
                                      "fingerprint.pb", "variables",
                                      "assets",         "assets.extra"};
  cli_protect_input(path);
  struct stat info;
  if (stat(path, &info) != 0 || (!S_ISDIR(info.st_mode) && !strstr(path, "saved_model.pb"))) return;
  char *copy = cli_format("%s", path);
  const char *folder = S_ISDIR(info.st_mode) ? copy : dirname(copy);
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) protect_tree(folder, parts[i]);
  free(copy);
}
