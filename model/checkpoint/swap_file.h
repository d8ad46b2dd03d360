/* A swap file holds the process's own copy of a checkpoint's large weights.
 *
 * The checkpoint itself cannot be mapped: whoever wrote over it would change a running model, or
 * end it with SIGBUS. Weights on the heap would be held beside their folded and packed forms for
 * good, as any later run may need them again. So they are copied to a temporary file that has no
 * name, and mapped from there. Its pages leave memory on storage_page_out, and the file goes with
 * the last mapping. */
#ifndef OPYARD_MODEL_CHECKPOINT_SWAP_FILE_H
#define OPYARD_MODEL_CHECKPOINT_SWAP_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Writes of this size, at multiples of it, let the kernel use its largest pages. */
enum { SWAP_FILE_STEP = 2 << 20 };

typedef struct swap_range {
  uint32_t checksum;
  size_t offset, size;
} swap_range;

enum { SWAP_FILE_REMEMBERED = 512 };

typedef struct swap_file {
  int descriptor; /* negative if there is no file */
  size_t end;
  /* What was written, by checksum. Keras 3 saves each weight twice, and one copy can serve both. */
  swap_range written[SWAP_FILE_REMEMBERED];
} swap_file;

/* Makes the file in TMPDIR, or else in /var/tmp. There is none if that folder cannot be written, is
 * itself in memory, or lacks ample room for `size` bytes. */
void swap_file_open(swap_file *self, size_t size);
void swap_file_close(swap_file *self);

/* The offset of `size` unused bytes, which can be mapped from there. */
size_t swap_file_reserve(swap_file *self, size_t size);
bool swap_file_write(const swap_file *self, size_t offset, const char *bytes, size_t size);

#endif
