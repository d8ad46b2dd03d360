/* Recordings of TensorFlow's answers, which let opyard be judged where it is not installed.
 *
 * recorded/NAME.bin has a few small cases for each subject of cases/NAME.c. A case holds its call,
 * so it depends neither on the draft function nor on the compiler, and every answer that the judge
 * asked for about that call. `run --record` writes the files. */
#ifndef OPYARD_TESTS_COMPARE_OPS_RECORDING_H
#define OPYARD_TESTS_COMPARE_OPS_RECORDING_H

#include "subjects.h"

typedef struct answer {
  uint64_t question; /* a hash of the call */
  outcome result;
  struct answer *next;
} answer;

typedef struct recorded_case {
  /* Its subject is the table's row with this op that so many other such rows come before. */
  int twin;
  draft draft;
  answer *answers; /* in scratch memory */
} recorded_case;

/* `mode` is as for fopen. NULL if the file cannot be opened. */
FILE *recording_open(const char *folder, const subject_table *table, const char *mode);

/* Adds an answer, unless it is there. */
void recording_note(recorded_case *self, const call *request, const outcome *result);
/* NULL if the call was not recorded. */
const outcome *recording_find(const recorded_case *self, const call *request);

/* The bytes that the case takes in a file. */
size_t recording_size(const recorded_case *self);

#endif
