/* Every standard op that has a draft, as a plan with constants: it must give what TFE_Execute does,
 * stay within the caller's buffers, and allocate nothing if its shapes are fixed.
 *
 * An argument, a number of rounds, makes the sweep longer. A round is one call for each dtype. */
#include <stdlib.h>

#include "opyard/plan.h"
#include "runtime/dlpack/tensor.h"
#include "runtime/eager/op.h"
#include "testing/generate.h"
#include "tests/support/heap.h"

enum { ALWAYS = -1 };

/* The ops whose plans allocate although their shapes are fixed. */
typedef struct exception {
  const char *ops;
  int argument; /* it does not if this is its only argument; or ALWAYS */
} exception;

static const exception exceptions[] = {
    /* LAPACK allocates by itself, and tells only the thread with a matrix what it needs for that.
     */
    {" Cholesky LogMatrixDeterminant Lu MatrixDeterminant MatrixInverse MatrixSolve MatrixSolveLs "
     "MatrixTriangularSolve Qr SelfAdjointEigV2 Svd ",
     ALWAYS},
    /* A plan measures its kernels on zeros. These refuse them as a setting, such as a window, a
     * scale or a sample rate, or their memory depends on that setting. */
    {" CombinedNonMaxSuppression HistogramFixedWidth MaxPoolGradV2 Mfcc ScaleAndTranslate "
     "StatelessShuffle ",
     0},
    /* The same for the splits or the indices of their values. */
    {" RaggedBincount SparseBincount SparseReorder ", 1},
    {" SparseConcat ", ALWAYS},
};

static const exception *exception_for(const char *op) {
  char word[128];
  TEST_KEEP(word, " %s ", op);
  for (size_t i = 0; i < COUNT_OF(exceptions); i++)
    if (strstr(exceptions[i].ops, word)) return &exceptions[i];
  return NULL;
}

enum { GUARD = 64, GARBAGE = 0xA5, ATTEMPTS = 8, THREADS = 3 };
/* As testing/generate.c numbers its rounds. */
enum { USUAL_ROUNDS = 9, LARGE_ROUND = 9 };

static int full_rounds, problems;

/* Guarded buffers */

typedef struct buffer {
  unsigned char *block;
  size_t start, size;
} buffer;

/* Garbage, at an odd multiple of `alignment`, with more on both sides. */
static void *buffer_init(buffer *self, size_t size, size_t alignment) {
  *self = (buffer){NULL, GUARD + alignment % GUARD, size};
  assert_int_equal(posix_memalign((void **)&self->block, GUARD, self->start + size + GUARD), 0);
  memset(self->block, GARBAGE, self->start + size + GUARD);
  return self->block + self->start;
}

/* Returns whether the guards were intact. */
static bool buffer_destroy(buffer *self) {
  bool is_intact = true;
  for (size_t i = 0; self->block && i < GUARD; i++)
    is_intact &= self->block[self->start - 1 - i] == GARBAGE &&
                 self->block[self->start + self->size + i] == GARBAGE;
  free(self->block);
  return is_intact;
}

/* One call */

typedef struct trial {
  TFE_Context *context;
  opyard_test_call *call;
  TF_ShapeAndType items[TEST_MAX_TENSORS];
  TF_ShapeAndTypeList inputs;
  const TF_Tensor *constants[TEST_MAX_TENSORS];
  bool succeeds; /* in TFE_Execute, which gave these: */
  int output_count;
  TF_Tensor *wanted[TEST_MAX_TENSORS];
} trial;

static void report(const trial *self, const char *problem) {
  text call = {0};
  tester_call_describe(&call, self->call);
  text_add(&call, "\nconstants:");
  for (int i = 0; i < self->call->input_count; i++)
    if (self->constants[i]) text_format(&call, " %d", i);
  print_error("the plan of %s %s (%s)\n%s\n", self->call->def->name, problem,
              TF_Message(test_status), text_string(&call));
  text_destroy(&call);
  problems++;
}

static void execute(trial *self) {
  TFE_Op *op = TFE_NewOp(self->context, self->call->def->name, test_status);
  assert_int_equal(attr_set_merge(&op->builder.attrs, &self->call->node.attrs, NULL), TF_OK);
  op->next_arg = OP_NOT_INFERRING;
  for (int i = 0; i < self->call->input_count; i++) {
    TFE_TensorHandle *input = TFE_NewTensorHandle(self->call->inputs[i], test_status);
    TFE_OpAddInput(op, input, test_status);
    assert_ok(test_status);
    TFE_DeleteTensorHandle(input);
  }
  TFE_TensorHandle *outputs[TEST_MAX_TENSORS];
  self->output_count = TEST_MAX_TENSORS;
  TFE_Execute(op, outputs, &self->output_count, test_status);
  TFE_DeleteOp(op);
  if (!(self->succeeds = TF_GetCode(test_status) == TF_OK)) self->output_count = 0;
  for (int i = 0; i < self->output_count; i++) {
    self->wanted[i] = TFE_TensorHandleResolve(outputs[i], test_status);
    TFE_DeleteTensorHandle(outputs[i]);
  }
}

static bool infers_whole_shapes(trial *self) {
  TF_ShapeAndTypeList *outputs =
      opyard_attr_builder_infer(&self->call->node, &self->inputs, self->constants, NULL);
  bool are_whole = outputs;
  for (int i = 0; are_whole && i < outputs->num_items; i++)
    are_whole = shape_is_whole((shape){outputs->items[i].num_dims, outputs->items[i].dims});
  TF_DeleteShapeAndTypeList(outputs);
  return are_whole;
}

/* Up to `most` inputs become arguments, of those that no shape depends on. If there is none, the
 * first that can be does, and the shapes are open. Returns whether there is an argument. */
static bool choose_arguments(trial *self, int most) {
  TF_Tensor *const *inputs = self->call->inputs;
  int count = self->call->input_count, chosen = 0;
  self->inputs = (TF_ShapeAndTypeList){count, self->items};
  for (int i = 0; i < count; i++) {
    self->items[i] =
        (TF_ShapeAndType){inputs[i]->rank, (int64_t *)tensor_dims(inputs[i]), inputs[i]->dtype};
    self->constants[i] = inputs[i];
  }
  for (int pass = 0; pass < 2 && chosen == 0; pass++, most = 1) {
    for (int i = 0; i < count && chosen < most; i++) {
      if (!dl_dtype_of(inputs[i]->dtype).bits) continue;
      self->constants[i] = NULL;
      if (pass == 1 || infers_whole_shapes(self))
        chosen++;
      else
        self->constants[i] = inputs[i];
    }
  }
  return chosen > 0;
}

static size_t bytes_of_dl(const DLTensor *tensor) {
  int64_t count;
  assert_int_equal(shape_count(dl_tensor_shape(tensor), &count, NULL), TF_OK);
  return (size_t)count * tensor->dtype.bits / 8;
}

/* An op with state, such as a random one, gives other values each time. */
static void compare(const trial *self, int index, shape dims, const void *data) {
  const TF_Tensor *wanted = self->wanted[index];
  if (!shape_equal(dims, tensor_shape(wanted)))
    report(self, "gives another shape");
  else if (wanted->count && !(self->call->def->flags & OP_STATEFUL) &&
           memcmp(data, tensor_data(wanted), tensor_bytes(wanted)) != 0)
    report(self, "gives other values");
}

/* Returns the number of allocations. The buffers end with the call, so a sanitizer sees a kernel
 * that has kept one. */
static long call_plan(const trial *self, const opyard_plan *plan, bool gives_scratch) {
  buffer buffers[2 * TEST_MAX_TENSORS + 1], *next = buffers;
  DLTensor inputs[TEST_MAX_TENSORS], outputs[TEST_MAX_TENSORS];
  TF_Tensor *allocated[TEST_MAX_TENSORS];
  const TF_Tensor *given[TEST_MAX_TENSORS];
  int input_count = 0, output_count = 0;
  for (int i = 0; i < self->call->input_count; i++) {
    if (self->constants[i]) continue;
    const TF_Tensor *value = given[input_count] = self->call->inputs[i];
    inputs[input_count] = *opyard_plan_input(plan, input_count);
    void *data = buffer_init(next++, tensor_bytes(value), dtype_size(value->dtype));
    memcpy(data, tensor_data(value), tensor_bytes(value));
    inputs[input_count++].data = value->count ? data : NULL;
  }
  for (; opyard_plan_output(plan, output_count); output_count++) {
    DLTensor *output = &outputs[output_count];
    *output = *opyard_plan_output(plan, output_count);
    if (shape_is_whole(dl_tensor_shape(output)))
      output->data = buffer_init(next++, bytes_of_dl(output), output->dtype.bits / 8);
  }
  opyard_call_options options = {sizeof options, .allocated = allocated};
  options.scratch_size = opyard_plan_scratch_size(plan);
  if (gives_scratch)
    options.scratch = buffer_init(next++, options.scratch_size, OPYARD_SCRATCH_ALIGNMENT);

  test_heap_in_use(); /* which leaves this thread as a new one is, without free lists */
  long before = test_heap_requests();
  TF_Code code = opyard_plan_call_with(plan, inputs, input_count, outputs, output_count, &options,
                                       test_status);
  long allocations = test_heap_requests() - before;

  if (self->succeeds != (code == TF_OK)) report(self, self->succeeds ? "fails" : "does not fail");
  for (int i = 0; code == TF_OK && i < output_count; i++) {
    if (self->succeeds)
      compare(self, i, allocated[i] ? tensor_shape(allocated[i]) : dl_tensor_shape(&outputs[i]),
              allocated[i] ? tensor_data(allocated[i]) : outputs[i].data);
    TF_DeleteTensor(allocated[i]);
  }
  for (int i = 0; i < input_count; i++)
    if (inputs[i].data &&
        memcmp(inputs[i].data, tensor_data(given[i]), tensor_bytes(given[i])) != 0)
      report(self, "writes to an input");
  while (next > buffers)
    if (!buffer_destroy(--next)) report(self, "writes outside a buffer");
  return allocations;
}

/* The dimensions of a tensor of higher rank are on the heap. */
static bool is_plain(const TF_Tensor *tensor) {
  return !dtype_is_boxed(tensor->dtype) && tensor->rank <= TENSOR_INLINE_RANK;
}

/* Whether the plan is one that promises to allocate nothing. */
static bool is_fixed(const trial *self, const opyard_plan *plan) {
  bool is = self->succeeds;
  for (int i = 0; i < self->call->input_count; i++) is &= is_plain(self->call->inputs[i]);
  for (int i = 0; i < self->output_count; i++)
    is &= is_plain(self->wanted[i]) && shape_is_whole(dl_tensor_shape(opyard_plan_output(plan, i)));
  return is;
}

static bool has_only_dlpack_outputs(const trial *self) {
  for (int i = 0; i < self->output_count; i++)
    if (!dl_dtype_of(self->wanted[i]->dtype).bits) return false;
  return true;
}

/* One op */

typedef struct tally {
  int plans, fixed, allocating;
} tally;

/* Returns whether the plan has fixed shapes, and allocates. */
static bool try_plan(trial *self, tally *counts) {
  opyard_plan *plan = opyard_plan_new_with_constants(
      self->context, &self->call->node, NULL, &self->inputs, self->constants, 0, test_status);
  if (!plan) {
    /* As in TensorFlow, a window that is just too large has no shape, but gives an empty result. */
    if (self->succeeds && has_only_dlpack_outputs(self) &&
        !strstr(TF_Message(test_status), "the window spans"))
      report(self, "cannot be made");
    return false;
  }
  long allocations = call_plan(self, plan, true) + call_plan(self, plan, false);
  bool promises = is_fixed(self, plan);
  opyard_plan_delete(plan);
  counts->plans++;
  counts->fixed += promises;
  return promises && allocations > 0;
}

static void try_call(trial *self, tally *counts) {
  execute(self);
  if (!try_plan(self, counts)) return;
  counts->allocating++;
  const exception *known = exception_for(self->call->def->name);
  if (known && known->argument == ALWAYS) return;
  for (int i = 0; known && i < self->call->input_count; i++)
    self->constants[i] = i == known->argument ? NULL : self->call->inputs[i];
  if (!known || try_plan(self, counts)) report(self, "allocates");
}

static void try_case(tester *maker, int number, tally *counts) {
  trial self = {.context = maker->context};
  tester_search search;
  for (int attempt = 0; !self.call && attempt < ATTEMPTS; attempt++)
    self.call = tester_generate(maker, &(tester_position){.number = number, .attempt = attempt},
                                &search, test_status);
  /* With one argument, the other inputs are weights that a plan may pack. */
  if (self.call && !self.call->traits.variables &&
      choose_arguments(&self, chance(30) ? 1 : TEST_MAX_TENSORS))
    try_call(&self, counts);
  for (int i = 0; i < self.output_count; i++) TF_DeleteTensor(self.wanted[i]);
  tester_call_delete(self.call);
}

/* Drawing a large call takes long, so only some ops get one. Elementwise ops all share their work
 * among threads in the same way. */
static bool wants_large_call(const tester *maker) {
  bool is_elementwise = op_entry_def(maker->subject->entry)->traits & OP_IS_ELEMENTWISE;
  int one_in = (is_elementwise ? 8 : 1) * (TEST_BUILD_IS_SLOW ? 8 : 1);
  return full_rounds > 0 || (maker->subject - maker->subjects) % one_in == 0;
}

/* Each round of the short sweep has only one dtype. */
static void try_subject(tester *maker, tally *counts) {
  int dtypes = __builtin_popcountll(tester_case_at(maker, 0).dtypes);
  for (int number = 0; number < full_rounds * dtypes; number++) try_case(maker, number, counts);
  /* An exception may show in few calls. */
  bool is_listed = exception_for(maker->subject->entry->name);
  for (int number = 0; is_listed && !counts->allocating && number < USUAL_ROUNDS * dtypes; number++)
    try_case(maker, number, counts);
  for (int round = 0; round < USUAL_ROUNDS; round++)
    try_case(maker, round * dtypes + round % dtypes, counts);
  if (wants_large_call(maker)) try_case(maker, LARGE_ROUND * dtypes, counts);
}

static TFE_Context *context_with_threads(void) {
  TFE_ContextOptions *options = TFE_NewContextOptions();
  /* A ConfigProto with intra_op_parallelism_threads. */
  TFE_ContextOptionsSetConfig(options, (char[]){0x10, THREADS}, 2, test_status);
  TFE_Context *context = TFE_NewContext(options, test_status);
  TFE_DeleteContextOptions(options);
  assert_ok(test_status);
  return context;
}

static void test_every_op(void **state UNUSED) {
  opyard_test_options options = {sizeof options, .device_type = "CPU", .seed = 1,
                                 .flags = OPYARD_TEST_BUILT_IN};
  tester maker = {&options, .registry = registry_or_default(NULL, test_status)};
  assert_int_equal(tester_open(&maker, test_status), TF_OK);
  TFE_DeleteContext(maker.context);
  maker.context = context_with_threads();
  tally all = {0}, own = {0};
  int ops = 0;
  for (const tester_subject *end = maker.subjects + maker.subject_count, *each = maker.subjects;
       each < end; each++) {
    maker.subject = each;
    if (!each->entry || !draft_row_of(each->entry->name)) continue;
    try_subject(&maker, &own);
    if (each + 1 < end && each[1].entry == each->entry) continue;
    if (own.fixed && !own.allocating && exception_for(each->entry->name)) {
      print_error("%s allocates nothing, and needs no exception\n", each->entry->name);
      problems++;
    }
    ops += own.plans > 0;
    all.plans += own.plans;
    all.fixed += own.fixed;
    own = (tally){0};
  }
  tester_close(&maker);
  print_message("%d plans of %d ops, %d with fixed shapes\n", all.plans, ops, all.fixed);
  assert_int_equal(problems, 0);
  assert_true(ops > 300 && all.fixed > all.plans / 2);
}

int main(int argc, char **argv) {
  test_heap_install();
  if (argc > 1) full_rounds = (int)strtol(argv[1], NULL, 10);
  const struct CMUnitTest tests[] = {cmocka_unit_test(test_every_op)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
