/* A call of an op and its outcome, as values that can be sent to the other library's process. */
#ifndef OPYARD_TESTS_COMPARE_OPS_CALL_H
#define OPYARD_TESTS_COMPARE_OPS_CALL_H

#include <tensorflow/c/tf_status.h>

#include "array.h"

enum { MAX_ATTRS = 10, MAX_INPUTS = 12, MAX_OUTPUTS = 12 };

typedef enum attr_kind {
  ATTR_INT,
  ATTR_BOOL,
  ATTR_TYPE,
  ATTR_FLOAT,
  ATTR_STRING,
  ATTR_INTS,
  ATTR_SHAPE,
  ATTR_TENSOR /* whose value is the call's `constant` */
} attr_kind;

typedef struct attr {
  char name[28];
  attr_kind kind;
  union {
    int64_t number; /* of an int, a bool or a type */
    float real;
    char string[48];
    shape list; /* of ints or of a shape */
  };
} attr;

typedef enum question {
  EXECUTE,
  INFER_SHAPES, /* inputs with data are constants */
  LIST_OPS      /* the one output holds the bytes of TF_GetAllOpList() */
} question;

typedef struct call {
  question question;
  char op[48];
  int attr_count, input_count;
  int list_start, list_length; /* these inputs are one list argument */
  int list_repeats;            /* if not 0, a list of one input holds it so many times */
  attr attrs[MAX_ATTRS];
  array inputs[MAX_INPUTS], constant;
  int threads;       /* intra_op_parallelism_threads, below THREAD_LIMIT */
  bool gives_inputs; /* the caller drops its handles first, so a kernel may reuse their buffers */
} call;

enum { THREAD_LIMIT = 3 };

typedef struct outcome {
  TF_Code code;
  bool crashed, changed_input;
  char message[400];
  int output_count;
  array outputs[MAX_OUTPUTS];
} outcome;

/* Puts the call to the library that this program is linked with. */
outcome evaluate(const call *request);
/* The same on a named device, where NULL leaves the choice to the library. */
outcome evaluate_on(const char *device, const call *request);

/* NULL if the attribute is not set. */
attr *call_attr(const call *request, const char *name);
bool call_has_string(const call *request, const char *name, const char *value);

/* The readers allocate scratch memory. read_call() returns false at the end of the stream. */
void write_call(FILE *stream, const call *request);
bool read_call(FILE *stream, call *out_request);
void write_outcome(FILE *stream, const outcome *result);
outcome read_outcome(FILE *stream);

void print_call(const call *request, int64_t element_limit);
void print_outcome(const char *library, const outcome *result, int64_t element_limit);

#endif
