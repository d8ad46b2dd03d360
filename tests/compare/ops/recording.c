#include "recording.h"

#include <stdlib.h>
#include <string.h>

#include "transfer.h"

FILE *recording_open(const char *folder, const subject_table *table, const char *mode) {
  const char *name = strrchr(table->file, '/') + 1;
  return fopen(scratch_printf("%s/%.*s.bin", folder, (int)strlen(name) - 2, name), mode);
}

static FILE *open_memory(text *contents) {
  FILE *stream = open_memstream(&contents->bytes, &contents->size);
  if (!stream) fail("no room for a recording");
  return stream;
}

static uint64_t hash_call(const call *request) { /* FNV-1a */
  text written;
  FILE *stream = open_memory(&written);
  write_call(stream, request);
  fclose(stream);
  uint64_t hash = 0xcbf29ce484222325;
  for (size_t i = 0; i < written.size; i++)
    hash = (hash ^ (uint8_t)written.bytes[i]) * 0x100000001b3;
  free(written.bytes);
  return hash;
}

const outcome *recording_find(const recorded_case *self, const call *request) {
  uint64_t question = hash_call(request);
  for (const answer *known = self->answers; known; known = known->next) {
    if (known->question == question) return &known->result;
  }
  return NULL;
}

void recording_note(recorded_case *self, const call *request, const outcome *result) {
  if (recording_find(self, request)) return;
  answer *added = scratch(sizeof *added);
  *added = (answer){hash_call(request), *result, self->answers};
  self->answers = added;
}

size_t recording_size(const recorded_case *self) {
  text written;
  FILE *stream = open_memory(&written);
  write_case(stream, self);
  fclose(stream);
  free(written.bytes);
  return written.size;
}
