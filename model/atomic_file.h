/* Replacing a file so that a crash or a full disk leaves either the old one or the new one.
 *
 * The bytes go to a temporary file in the same folder, which takes the real name only once they are
 * all on the disk:
 *
 *   atomic_file file;
 *   STATUS_TRY(atomic_file_open(&file, path, status));
 *   STATUS_TRY(atomic_file_write(&file, bytes, size, status));
 *   STATUS_TRY(atomic_file_finish(&file, status));
 *   STATUS_TRY(atomic_file_commit(&file, status));
 * done:
 *   atomic_file_destroy(&file);
 *
 * Errors have the code that belongs to errno, and name the real path. */
#ifndef OPYARD_MODEL_ATOMIC_FILE_H
#define OPYARD_MODEL_ATOMIC_FILE_H

#include "core/status.h"

/* A zeroed one can be destroyed. */
typedef struct atomic_file {
  text path;
  text temporary; /* its name so far; empty once there is no such file */
  text pending;   /* small writes, gathered */
  int descriptor;
  bool is_open;
} atomic_file;

/* Destroy `self` whatever the outcome. The new file gets the permissions of the one at `path`. */
TF_Code atomic_file_open(atomic_file *self, const char *path, TF_Status *status);
TF_Code atomic_file_write(atomic_file *self, const void *bytes, size_t size, TF_Status *status);
/* Waits until the bytes are on the disk, and closes the file. */
TF_Code atomic_file_finish(atomic_file *self, TF_Status *status);
/* Gives a finished file its real name, in the place of whatever had it: a link is not followed. */
TF_Code atomic_file_commit(atomic_file *self, TF_Status *status);
/* Removes the file unless it has been committed. */
void atomic_file_destroy(atomic_file *self);

/* All of those steps, for contents that are in memory. */
TF_Code atomic_file_replace(const char *path, const void *bytes, size_t size, TF_Status *status);

/* rename, which also waits until the disk has the new name. */
TF_Code atomic_file_rename(const char *from, const char *to, TF_Status *status);
/* Gives the file `from` the second name `to`, in the same way. Some file systems cannot. */
bool atomic_file_link(const char *from, const char *to);

#endif
