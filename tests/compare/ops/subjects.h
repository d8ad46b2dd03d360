/* The ops that are compared: how to draft a call of each, and how close its results must be. */
#ifndef OPYARD_TESTS_COMPARE_OPS_SUBJECTS_H
#define OPYARD_TESTS_COMPARE_OPS_SUBJECTS_H

#include "draft.h"

/* Only floating-point results have a tolerance; judge.c states each. */
typedef enum accuracy { MOVED, EXACT, SELECTED, FUNCTION, ACCUMULATED } accuracy;

typedef struct subject {
  const char *op;
  void (*draft)(draft *d);
  accuracy accuracy; /* an op whose results are MOVED must take every dtype */
  int weight;        /* multiplies the number of cases */
} subject;

/* Each ends with a row of zeros. */
extern const subject array_subjects[], math_subjects[], network_subjects[];
/* All of those, and then NULL. */
extern const subject *const subject_tables[];

#endif
