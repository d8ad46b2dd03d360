/* ReadFile and WriteFile. */
#include "ops/string/files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/file.h"
#include "model/atomic_file.h"

/* For a pipe or a device, which may never end. */
enum { MOST_BYTES_OF_A_STREAM = 1 << 30 };

TF_Code files_path_of(TF_StringView name, text *out, TF_Status *status) {
  size_t scheme = 0, start = 0;
  while (scheme < name.len && text_is_word_byte(name.data[scheme])) scheme++;
  if (scheme > 0 && name.len - scheme >= 3 && memcmp(name.data + scheme, "://", 3) == 0) {
    if (!text_spells(name.data, scheme, "file"))
      return status_set(status, TF_UNIMPLEMENTED,
                        "%s is not a local file, and no other can be used", QUOTED_STRING(name));
    start = scheme + 3;
  }
  if (name.len > 0 && memchr(name.data, '\0', name.len))
    return status_invalid(status, "the file's name %s has a NUL", QUOTED_STRING(name));
  text_add_bytes(out, name.data + start, name.len - start);
  return out->failed ? status_no_memory(status) : TF_OK;
}

TF_Code files_read(TF_StringView name, text *out, TF_Status *status) {
  text path = {0};
  TF_Code code = files_path_of(name, &path, status);
  struct stat info;
  if (code == TF_OK) {
    bool is_regular = stat(path.data, &info) == 0 && S_ISREG(info.st_mode);
    code = file_read(path.data, is_regular ? PTRDIFF_MAX : MOST_BYTES_OF_A_STREAM, out, status);
  }
  text_destroy(&path);
  return code;
}

static TF_Code fail_to_write(const char *path, TF_Status *status) {
  int error = errno;
  return status_of_file_error(status, error, "cannot write", QUOTED(path));
}

TF_Code files_write_in_place(const char *path, const char *mode, TF_StringView bytes,
                             TF_Status *status) {
  FILE *file = fopen(path, mode);
  if (!file) return fail_to_write(path, status);
  bool is_written = bytes.len == 0 || fwrite(bytes.data, bytes.len, 1, file) == 1;
  TF_Code code = is_written ? TF_OK : fail_to_write(path, status);
  return fclose(file) == 0 || !is_written ? code : fail_to_write(path, status);
}

static TF_Code check_scalars(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  out->rank = 0;
  for (int i = 0; i < inputs->count; i++)
    STATUS_RETURN_IF_ERROR(
        rule_rank(rule_shape(inputs, i), 0, i == 0 ? "the filename" : "the contents", status));
  return TF_OK;
}

SHAPE_FUNCTION(infer_file, check_scalars)

static void compute_read(void *state UNUSED, TF_OpKernelContext *context) {
  TF_Tensor *output = kernel_output_by_rule(context, check_scalars);
  text contents = {0};
  if (output && files_read(string_at(context->inputs[0], 0), &contents, &context->status) == TF_OK)
    string_set_text(output, 0, &contents, &context->status);
  text_destroy(&contents);
}

/* Opening the file reports whatever goes wrong here. */
static void make_folders_above(char *path) {
  for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, ACCESSPERMS);
    *slash = '/';
  }
}

/* Such a link, as /dev/stdout, stands for a file that the host has open. Were that replaced, all
 * that the host wrote to it later would be lost. */
static bool names_a_descriptor(const char *path, const struct stat *info) {
  return S_ISLNK(info->st_mode) &&
         (strncmp(path, "/dev/", 5) == 0 || strncmp(path, "/proc/", 6) == 0);
}

/* Only a regular file is replaced. A link stays, and so do a device and a pipe. */
static TF_Code write_file(char *path, TF_StringView contents, TF_Status *status) {
  struct stat info;
  if (lstat(path, &info) != 0) {
    make_folders_above(path);
    return atomic_file_replace(path, contents.data, contents.len, status);
  }
  if (names_a_descriptor(path, &info) || stat(path, &info) != 0 || !S_ISREG(info.st_mode))
    return files_write_in_place(path, "we", contents, status);
  char *target = access(path, W_OK) == 0 ? realpath(path, NULL) : NULL;
  TF_Code code = target ? atomic_file_replace(target, contents.data, contents.len, status)
                        : fail_to_write(path, status);
  free(target);
  return code;
}

static void compute_write(void *state UNUSED, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer unused;
  text path = {0};
  if (check_scalars(&inputs, &unused, &context->status) == TF_OK &&
      files_path_of(string_at(context->inputs[0], 0), &path, &context->status) == TF_OK)
    write_file(path.data, string_at(context->inputs[1], 0), &context->status);
  text_destroy(&path);
}

static const builtin_op ops[] = {
    OP_WITH_TRAITS(
        "ReadFile", OP_TOUCHES_FILES | OP_CHANGES_NO_STATE, infer_file,
        KERNEL(.devices = ON_CPU, .code = {.compute = compute_read, .is_disposable = true})),
    OP_WITH_TRAITS(
        "WriteFile", OP_TOUCHES_FILES, infer_file,
        KERNEL(.devices = ON_CPU, .code = {.compute = compute_write, .is_disposable = true})),
};

OP_TABLE(string_files_ops, ops);
