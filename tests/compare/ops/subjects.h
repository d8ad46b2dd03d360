/* The ops that are compared: how to draft a call of each, and how close its results must be.
 *
 * A family of ops has a file in cases/, which the build finds:
 *
 *   #include "../subjects.h"
 *
 *   static void draft_concat(draft *d) {
 *     shape size = draw_shape(d, 1, MAX_RANK);
 *     begin_list(d);
 *     for (int i = pick(2, 5); i > 0; i--) add_data(d, size, ANY_VALUES);
 *     end_list(d);
 *     add_scalar(d, TF_INT32, pick(0, size.rank - 1), INDEX);
 *   }
 *
 *   static const subject rows[] = {
 *       {"ConcatV2", draft_concat, MOVED, 2},
 *       {"FFT", draft_fft, FUNCTION, 1, .tolerance = {.ulps_of_largest = 16}, .skips = NAN_SWEEP},
 *       {"Round", draft_unary, SELECTED, 1,
 *        DIFFERENCES({"TensorFlow rounds every integer to zero", .rewrite = as_identity})},
 *   };
 *   SUBJECT_TABLE(rows);
 *
 * A draft makes one valid call with the functions of draft.h, of the type `d->dtype` and about the
 * size `d->size`. It is called many times for each type that opyard has a kernel for, and once for
 * each other type, where it need only not crash. The types of inputs and the lengths of lists are
 * inferred, so it sets only the other attributes. Some calls are then spoiled. Each is run on both
 * libraries, and both are asked for its shapes. `run OP...` does all that, and
 * `run --record OP` keeps a few of the answers for machines without TensorFlow. */
#ifndef OPYARD_TESTS_COMPARE_OPS_SUBJECTS_H
#define OPYARD_TESTS_COMPARE_OPS_SUBJECTS_H

#include "draft.h"

typedef struct subject subject;

/* One call, and what both libraries made of it. */
typedef struct trial {
  const subject *subject;
  const draft *draft;
  const call *call;
  outcome ours, theirs;
  bool is_on_gpu;                /* where a denormal result counts as zero, even if it is EXACT */
  const struct trial *execution; /* for a question about shapes: the call's real run */
} trial;

typedef struct mismatch {
  const char *what; /* NULL if there is none */
  int output;
  int64_t element; /* -1 unless values differ */
} mismatch;

/* Turns a call that TensorFlow refuses or gets wrong into an equivalent one, and opyard's outcome
 * into the outcome of that. It returns false if it does not apply. The structs are copies, but the
 * arrays' data is shared and must not change. rewrites.h has some. */
typedef bool rewrite(const trial *t, call *request, outcome *ours);

/* A place where opyard is meant to differ from TensorFlow. It is consulted only after a mismatch,
 * of a run or of inferred shapes, and must still check opyard's answer: see judge.h. It either
 * rewrites the call, after which the later differences apply to the new one, or accepts the outcome
 * as it is. differences.c has those that apply to every op. */
typedef struct difference {
  const char *reason;
  rewrite *rewrite;
  bool (*accepts)(const trial *t);
} difference;

#define DIFFERENCES(...) .differences = ((const difference[]){__VA_ARGS__, {0}})

/* How close real and complex results must be; judge.c states each. */
typedef enum accuracy { MOVED, EXACT, SELECTED, FUNCTION, ACCUMULATED } accuracy;

/* Errors that are allowed on top of the accuracy's, unless that is MOVED. */
typedef struct tolerance {
  double ulps;            /* epsilons of the type, relative to the element */
  double ulps_of_largest; /* the same, relative to the largest finite element of its output */
  double complex_ulps;    /* like the first, for complex results alone */
  double absolute;
  int64_t steps; /* between integers, such as pixels */
} tolerance;

/* See sweeps.h. */
enum { NAN_SWEEP = 1, INFINITY_SWEEP = 2, NON_FINITE_SWEEP = 3, DRIFT_SWEEP = 4, ALL_SWEEPS = 7 };

struct subject {
  const char *op;
  void (*draft)(draft *d);
  accuracy accuracy; /* an op whose results are MOVED must take every dtype that it allows */
  int weight;        /* multiplies the number of cases */

  /* The rest may be left out. */

  /* The attribute that `d->dtype` is for. By default it is T, or else the first that is not the
   * type of indices. An op without one is drafted for one type, that of its first input. */
  const char *type_attr;
  uint64_t types; /* TYPE(TF_FLOAT) | ...: only these are drafted, whatever the attributes are */
  tolerance tolerance;
  const difference *differences;
  /* Replaces the comparison of values, for results that are right up to sign or order, or are
   * random. It is called when both libraries succeeded, and the dtypes and shapes agree. */
  mismatch (*compare)(const trial *t, const call *request, const outcome *ours,
                      const outcome *theirs);
  unsigned skips; /* the sweeps that make no sense for it */
  bool never_succeeds;
  bool uses_files; /* its calls mean nothing in a later run, so they are not recorded */
};

#define TYPE(dtype) (UINT64_C(1) << (dtype))

typedef struct subject_table {
  const char *file;
  const subject *rows;
  int count;
  struct subject_table *next;
} subject_table;

#define SUBJECT_TABLE(rows)                                                                       \
  static subject_table this_table;                                                                \
  __attribute__((constructor)) static void add_subjects(void) { subject_table_add(&this_table); } \
  static subject_table this_table = {__FILE__, rows, COUNT(rows), NULL}

void subject_table_add(subject_table *table);
/* The first of all tables, in the order of their files' names. */
const subject_table *subject_tables(void);

/* The types that a subject is drafted for, as sets of TYPE(). */
typedef struct subject_types {
  uint64_t drafted;
  uint64_t on_cpu, on_gpu; /* those that opyard has a kernel for */
  uint64_t main;           /* those that get the most calls */
} subject_types;

subject_types subject_types_of(const subject *op);

#endif
