#include "model/checkpoint/swap_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

static bool is_disk_with_room(const char *folder, size_t size) {
  struct statfs disk;
  return statfs(folder, &disk) == 0 && disk.f_type != TMPFS_MAGIC && disk.f_type != RAMFS_MAGIC &&
         disk.f_bavail * (size_t)disk.f_bsize / 4 > size;
}

/* A write past such a limit would end the process with SIGXFSZ. */
static bool limits_file_size(void) {
  struct rlimit limit;
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

void swap_file_open(swap_file *self, size_t size) {
  *self = (swap_file){.descriptor = -1};
  const char *folder = secure_getenv("TMPDIR");
  if (!folder || !folder[0]) folder = "/var/tmp"; /* unlike /tmp, it is nearly always on a disk */
  char path[PATH_MAX];
  if (limits_file_size() || !is_disk_with_room(folder, size) ||
      snprintf(path, sizeof path, "%s/opyard-XXXXXX", folder) >= (int)sizeof path)
    return;
  self->descriptor = mkostemp(path, O_CLOEXEC);
  if (self->descriptor >= 0) unlink(path);
}

void swap_file_close(swap_file *self) {
  if (self->descriptor >= 0) close(self->descriptor);
  self->descriptor = -1;
}

size_t swap_file_reserve(swap_file *self, size_t size) {
  size_t taken = (size + SWAP_FILE_STEP - 1) / SWAP_FILE_STEP * SWAP_FILE_STEP;
  return (self->end += taken) - taken;
}

bool swap_file_write(const swap_file *self, size_t offset, const char *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = pwrite(self->descriptor, bytes + done, size - done, (off_t)(offset + done));
    if (count > 0)
      done += (size_t)count;
    else if (count == 0 || errno != EINTR)
      return false;
  }
  return true;
}
