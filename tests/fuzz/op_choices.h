/* Turns a fuzzer's bytes into the attributes and inputs of a call of any op. */
#ifndef OPYARD_TESTS_FUZZ_OP_CHOICES_H
#define OPYARD_TESTS_FUZZ_OP_CHOICES_H

#include "attrs/builder.h"
#include "core/tensor.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_TENSORS = 64, MOST_ELEMENTS = 1 << 14 };

/* What the calls of one sequence share. */
typedef struct sequence {
  proto_reader choices;
  int result_count;
  TF_Tensor *results[MOST_TENSORS]; /* of the calls so far, which later ones may take */
  char folder[32];                  /* empty until an op needs a file, and then to be removed */
} sequence;

typedef struct trial {
  sequence *sequence;
  const op_def *def;
  TF_AttrBuilder *node;
  int input_count;
  TF_Tensor *inputs[MOST_TENSORS];
  int64_t letter_sizes['z' - 'a' + 1]; /* 0 until chosen */
} trial;

/* A number below `count`. When the bytes run out it is 0, and that mostly makes valid calls. */
int choose(trial *self, int count);

/* Sets the node's attributes, and then the inputs. False if they make no call. */
bool choose_call(trial *self, TF_Status *status);

#endif
