#include "model/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PENDING_LIMIT = 256 << 10, NAME_ATTEMPTS = 100 };

static TF_Code fail_with_errno(const char *path, TF_Status *status) {
  int error = errno;
  return status_of_file_error(status, error, "cannot write", QUOTED(path));
}

/* The part of a path up to its last slash, with that. */
static int folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (int)(slash + 1 - path) : 0;
}

/* A crash may have left a file of this name, so the caller tries another if it is taken. */
static bool name_temporary(text *out, const char *path) {
  static atomic_uint serial;
  text_clear(out);
  text_format(out, "%.*s.opyard-%d-%u.tmp", folder_length(path), path, (int)getpid(), serial++);
  return !out->failed;
}

TF_Code atomic_file_open(atomic_file *self, const char *path, TF_Status *status) {
  *self = (atomic_file){0};
  text_add(&self->path, path);
  for (int i = 0; i < NAME_ATTEMPTS && !self->is_open; i++) {
    if (self->path.failed || !name_temporary(&self->temporary, path)) {
      text_clear(&self->temporary);
      return status_no_memory(status);
    }
    self->descriptor = open(self->temporary.data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    self->is_open = self->descriptor >= 0;
    if (!self->is_open && errno != EEXIST) break;
  }
  if (!self->is_open) {
    text_clear(&self->temporary);
    return fail_with_errno(path, status);
  }
  struct stat earlier;
  if (stat(path, &earlier) == 0) fchmod(self->descriptor, earlier.st_mode & ACCESSPERMS);
  return TF_OK;
}

static TF_Code write_all(atomic_file *self, const char *bytes, size_t size, TF_Status *status) {
  for (size_t done = 0; done < size;) {
    ssize_t count = write(self->descriptor, bytes + done, size - done);
    if (count < 0 && errno != EINTR) return fail_with_errno(self->path.data, status);
    if (count > 0) done += (size_t)count;
  }
  return TF_OK;
}

static TF_Code write_pending(atomic_file *self, TF_Status *status) {
  TF_Code code = write_all(self, self->pending.data, self->pending.length, status);
  text_clear(&self->pending);
  return code;
}

TF_Code atomic_file_write(atomic_file *self, const void *bytes, size_t size, TF_Status *status) {
  if (self->pending.length + size > PENDING_LIMIT)
    STATUS_RETURN_IF_ERROR(write_pending(self, status));
  if (size > PENDING_LIMIT) return write_all(self, bytes, size, status);
  if (size) text_add_bytes(&self->pending, bytes, size);
  return self->pending.failed ? status_no_memory(status) : TF_OK;
}

TF_Code atomic_file_finish(atomic_file *self, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(write_pending(self, status));
  /* EINVAL means a file system that has nothing to wait for. */
  if (fsync(self->descriptor) != 0 && errno != EINVAL)
    return fail_with_errno(self->path.data, status);
  self->is_open = false;
  return close(self->descriptor) == 0 ? TF_OK : fail_with_errno(self->path.data, status);
}

TF_Code atomic_file_commit(atomic_file *self, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(atomic_file_rename(self->temporary.data, self->path.data, status));
  text_clear(&self->temporary);
  return TF_OK;
}

void atomic_file_destroy(atomic_file *self) {
  if (self->is_open) close(self->descriptor);
  if (self->temporary.length) unlink(self->temporary.data);
  text_destroy(&self->path);
  text_destroy(&self->temporary);
  text_destroy(&self->pending);
  *self = (atomic_file){0};
}

/* The file has its name either way, so a folder that cannot be synchronized is no failure. */
TF_Code atomic_file_rename(const char *from, const char *to, TF_Status *status) {
  if (rename(from, to) != 0) return fail_with_errno(to, status);
  char name[PATH_MAX];
  (void)snprintf(name, sizeof name, "%.*s.", folder_length(to), to);
  int folder = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder >= 0) {
    fsync(folder);
    close(folder);
  }
  return TF_OK;
}

bool atomic_file_link(const char *from, const char *to) {
  text second = {0};
  bool is_linked = name_temporary(&second, to) && link(from, second.data) == 0;
  bool is_named = is_linked && atomic_file_rename(second.data, to, NULL) == TF_OK;
  if (is_linked && !is_named) unlink(second.data);
  text_destroy(&second);
  return is_named;
}

TF_Code atomic_file_replace(const char *path, const void *bytes, size_t size, TF_Status *status) {
  atomic_file file;
  TF_Code code;
  STATUS_TRY(atomic_file_open(&file, path, status));
  STATUS_TRY(atomic_file_write(&file, bytes, size, status));
  STATUS_TRY(atomic_file_finish(&file, status));
  STATUS_TRY(atomic_file_commit(&file, status));
done:
  atomic_file_destroy(&file);
  return code;
}
