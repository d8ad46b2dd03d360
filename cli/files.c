/* Reading streams, and replacing files without ever leaving half of one. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"

char *cli_read_all(FILE *in, const char *name, size_t limit, size_t *out_length) {
  char *bytes = NULL;
  size_t length = 0;
  for (size_t capacity = 1 << 16; !feof(in); capacity *= 2) {
    if (capacity > limit) capacity = limit + 1;
    bytes = cli_require(realloc(bytes, capacity + 1));
    length += fread(bytes + length, 1, capacity - length, in);
    bytes[length] = '\0';
    if (!ferror(in) && length <= limit) continue;
    int error = errno;
    free(bytes);
    if (ferror(in)) cli_fail("cannot read %s: %s", name, strerror(error));
    cli_fail("%s is larger than the limit of %zu bytes", name, limit);
  }
  *out_length = length;
  return bytes;
}

/* These return 0 or an errno. */

static int write_and_close(int file, const char *bytes, size_t length) {
  int error = 0;
  while (length && !error) {
    ssize_t written = write(file, bytes, length);
    if (written < 0 && errno != EINTR) error = errno;
    if (written <= 0) continue;
    bytes += written;
    length -= (size_t)written;
  }
  if (!error && fsync(file) != 0 && errno != EINVAL && errno != EROFS) error = errno;
  return close(file) != 0 && !error ? errno : error;
}

static int replace(const char *path, mode_t mode, const void *bytes, size_t length) {
  const char *slash = strrchr(path, '/');
  char *temporary = cli_format("%.*s.opyard-XXXXXX", slash ? (int)(slash + 1 - path) : 0, path);
  int file = mkstemp(temporary);
  int error = file < 0 ? errno : write_and_close(file, bytes, length);
  if (!error && (chmod(temporary, mode) != 0 || rename(temporary, path) != 0)) error = errno;
  if (error && file >= 0) unlink(temporary);
  free(temporary);
  return error;
}

static int write_path(const char *path, const void *bytes, size_t length) {
  struct stat existing;
  if (lstat(path, &existing) != 0) {
    mode_t mask = umask(0);
    umask(mask);
    return replace(path, 0666 & ~mask, bytes, length);
  }
  /* A link's file is replaced, and the link stays. */
  char *real =
      stat(path, &existing) == 0 && S_ISREG(existing.st_mode) ? realpath(path, NULL) : NULL;
  if (!real) {
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    return file < 0 ? errno : write_and_close(file, bytes, length);
  }
  int error =
      access(real, W_OK) == 0 ? replace(real, existing.st_mode & 07777, bytes, length) : errno;
  free(real);
  return error;
}

opyard_model *cli_open_model(const char *path, const char *tags, char **out_bytes) {
  *out_bytes = NULL;
  if (strcmp(path, "-") != 0) {
    opyard_model *model = opyard_model_load(path, tags, cli_status());
    cli_require_ok(); /* that message names the file */
    return model;
  }
  size_t length;
  *out_bytes = cli_read_all(stdin, "standard input", INT32_MAX, &length);
  opyard_model *model = opyard_model_from_bytes(*out_bytes, length, tags, cli_status());
  if (!model) cli_fail("cannot use standard input: %s", TF_Message(cli_status()));
  return model;
}

bool cli_is_standard_output(const char *path) {
  return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

void cli_write_file(const char *path, const void *bytes, size_t length) {
  if (cli_is_standard_output(path)) {
    (void)fwrite(bytes, 1, length, stdout);
    return;
  }
  int error = write_path(path, bytes, length);
  if (error) cli_fail("cannot write '%s': %s", path, strerror(error));
}
