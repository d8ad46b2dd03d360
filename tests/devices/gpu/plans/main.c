/* Plans on a caller's streams and buffers, on the driver that OPYARD_GPU names.
 *
 * A job has one buffer for a call's input and outputs. It queues a copy that fills the buffer,
 * calls the plan, and queues a copy of the buffer back. While a gate holds its stream, work that
 * goes on any other stream sees the wrong bytes, and a host that waits makes the gate give up. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/devices/gpu/plans/caller.h"
#include "tests/support/running.h"
#include "tests/support/state.h"

/* A matrix is SIDE x SIDE, which is enough for cuBLAS. The sizes count floats. */
enum { SIDE = 64, MATRIX = SIDE * SIDE, SLOT = MATRIX + 1024, MAX_OUTPUTS = 2 };
enum { ARENA = (1 + MAX_OUTPUTS) * SLOT + 1024 };

static TFE_Context *ctx;
static const gpu_caller *caller;
static float weights[MATRIX];

/* The plans. Their numbers are small integers, so every result is exact. */

#define ARG(kind, name, dtype) #kind "_arg { name: '" name "' type: DT_" #dtype " } "
#define RET(name, value) "ret { key: '" name "' value: '" value "' } "
#define DEFINE(name, args, body) "function { signature { name: '" name "' " args "} " body "}\n"
#define INTS TYPE("T", INT32)
#define INT(name, value) INNER(name, "Const", SCALAR_VALUE(INT32, "int_val: " #value))
#define X_AND_W ARG(input, "x", FLOAT) ARG(input, "w", FLOAT)
#define Y ARG(output, "y", FLOAT)

// clang-format off
static const char layer_function[] = LIBRARY(DEFINE("layer", X_AND_W Y ARG(output, "z", FLOAT),
    RET("y", "folded:output:0") RET("z", "halves:output:1")
    INT("zero", 0)
    INNER("product", "MatMul", IN("x") IN("w") FLOATS)
    INNER("sum", "AddV2", IN("product:product:0") IN("x") FLOATS)
    INNER("active", "Relu", IN("sum:z:0") FLOATS)
    INNER("halves", "Split", IN("zero:output:0") IN("active:activations:0") FLOATS
          ATTR("num_split", "i: 2"))
    INNER("gated", "Mul", IN("halves:output:0") IN("halves:output:1") FLOATS)
    INNER("shape", "Shape", IN("gated:z:0") FLOATS)
    INNER("sizes", "Unpack", IN("shape:output:0") INTS ATTR("num", "i: 2"))
    INNER("rows", "AddV2", IN("sizes:output:0") IN("sizes:output:0") INTS)
    INNER("count", "Cast", IN("rows:z:0") TYPE("SrcT", INT32) TYPE("DstT", FLOAT))
    INNER("raised", "AddV2", IN("gated:z:0") IN("count:y:0") FLOATS)
    INNER("folded", "Reshape", IN("raised:z:0") IN("dims:output:0") FLOATS)
    INNER("dims", "Const", SCALAR_VALUE(INT32, "int_val: [-1, 32] tensor_shape { " DIM(2) "}"))));

static const char other_functions[] = LIBRARY(
    DEFINE("reshaped", ARG(input, "x", FLOAT) Y, RET("y", "folded:output:0")
        INT("two", 2) INT("any", -1)
        INNER("shape", "Shape", IN("x") FLOATS)
        INNER("sizes", "Unpack", IN("shape:output:0") INTS ATTR("num", "i: 2"))
        INNER("rows", "Mul", IN("sizes:output:0") IN("two:output:0") INTS)
        INNER("dims", "Pack", IN("rows:z:0") IN("any:output:0") INTS ATTR("N", "i: 2"))
        INNER("twice", "AddV2", IN("x") IN("x") FLOATS)
        INNER("folded", "Reshape", IN("twice:z:0") IN("dims:output:0") FLOATS))
    DEFINE("lookup", X_AND_W Y, RET("y", "twice:z:0")
        INT("zero", 0)
        INNER("indices", "Cast", IN("x") TYPE("SrcT", FLOAT) TYPE("DstT", INT32))
        INNER("found", "GatherV2", IN("w") IN("indices:y:0") IN("zero:output:0")
              TYPE("Tparams", FLOAT) TYPE("Tindices", INT32) TYPE("Taxis", INT32))
        INNER("twice", "AddV2", IN("found:output:0") IN("found:output:0") FLOATS))
    DEFINE("scale", ARG(input, "x", FLOAT) Y, RET("y", "twice:z:0")
        INNER("two", "Const", NUMBER(2))
        INNER("twice", "Mul", IN("x") IN("two:output:0") FLOATS))
    DEFINE("keep", ARG(input, "x", FLOAT) Y, RET("y", "x"))
    DEFINE("branch", ARG(input, "x", FLOAT) Y, RET("y", "chosen:output:0")
        INNER("filled", "AddV2", IN("x") IN("x") FLOATS)
        INNER("chosen", "StatelessIf", IN("filled:z:0") IN("x") TYPE("Tcond", FLOAT)
              TYPES("Tin", "DT_FLOAT") TYPES("Tout", "DT_FLOAT")
              FUNC("then_branch", "scale") FUNC("else_branch", "keep")))
    DEFINE("accumulate", ARG(input, "x", FLOAT) Y "is_stateful: true ", RET("y", "total:value:0")
        INNER("sum", "VarHandleOp", TYPE("dtype", FLOAT) ATTR("shared_name", "s: 'sum'")
              ATTR("shape", "shape { " DIM(64) DIM(64) "}"))
        INNER("twice", "AddV2", IN("x") IN("x") FLOATS)
        INNER("add", "AssignAddVariableOp", IN("sum:resource:0") IN("twice:z:0")
              TYPE("dtype", FLOAT))
        INNER("total", "ReadVariableOp", IN("sum:resource:0") IN("^add") TYPE("dtype", FLOAT))));
// clang-format on

static void expect_same(const float *x, float *const *y) { memcpy(y[0], x, sizeof weights); }

static void expect_twice(const float *x, float *const *y) {
  for (int i = 0; i < MATRIX; i++) y[0][i] = 2 * x[i];
}

/* Each column of the weights has a 1 and a -1, this far above the diagonal. */
enum { PLUS = 1, MINUS = 3 };

static int to_the_left(int index, int distance) {
  return index / SIDE * SIDE + (index + SIDE - distance) % SIDE;
}

static void expect_product(const float *x, float *const *y) {
  for (int i = 0; i < MATRIX; i++) y[0][i] = x[to_the_left(i, PLUS)] - x[to_the_left(i, MINUS)];
}

static void expect_layer(const float *x, float *const *y) {
  float active[MATRIX];
  expect_product(x, (float *[]){active});
  for (int i = 0; i < MATRIX; i++) active[i] = active[i] + x[i] > 0 ? active[i] + x[i] : 0;
  for (int i = 0; i < MATRIX / 2; i++) {
    y[1][i] = active[MATRIX / 2 + i];
    y[0][i] = active[i] * y[1][i] + SIDE;
  }
}

static void expect_lookup(const float *x, float *const *y) {
  for (int i = 0; i < MATRIX; i++) y[0][i] = 2 * weights[(int)x[i]];
}

typedef struct subject {
  const char *name, *op;
  void (*expect)(const float *x, float *const *y);
  int input_count;  /* each is the job's one input */
  int weights_rank; /* of the constant that follows those; 0 for none */
  int64_t output_dims[MAX_OUTPUTS][2];
  bool is_open; /* the plan does not know the number of rows */
  bool waits;   /* the host needs a value from the device */
  bool shares_state;
} subject;

enum { SUM, VIEW, PRODUCT, LAYER, OPEN_LAYER, RESHAPED, OPEN_RESHAPED, LOOKUP, BRANCH };

#define SQUARE .output_dims = {{SIDE, SIDE}}
#define HALVES .output_dims = {{SIDE, SIDE / 2}, {SIDE / 2, SIDE}}
#define TALL .output_dims = {{2 * (int64_t)SIDE, SIDE / 2}}

static const subject subjects[] = {
    [SUM] = {"one op", "AddV2", expect_twice, 2, SQUARE},
    [VIEW] = {"an op that passes its input on", "Identity", expect_same, 1, SQUARE},
    [PRODUCT] = {"an op with constants", "MatMul", expect_product, 1, 2, SQUARE},
    [LAYER] = {"a function", "layer", expect_layer, 1, 2, HALVES},
    [OPEN_LAYER] = {"a function of open shapes", "layer", expect_layer, 1, 2, HALVES,
                    .is_open = true},
    [RESHAPED] = {"a computed shape", "reshaped", expect_twice, 1, TALL},
    [OPEN_RESHAPED] = {"a shape that is computed in the call", "reshaped", expect_twice, 1, TALL,
                       .is_open = true, .waits = true},
    [LOOKUP] = {"a function that checks indices", "lookup", expect_lookup, 1, 1, SQUARE,
                .waits = true},
    [BRANCH] = {"a branch", "branch", expect_twice, 1, SQUARE, .waits = true, .shares_state = true},
};

static opyard_plan *new_plan(const subject *what) {
  int64_t dims[] = {what->is_open ? -1 : SIDE, SIDE};
  TF_ShapeAndType items[] = {{2, dims, TF_FLOAT}, {2, dims, TF_FLOAT}};
  TF_ShapeAndTypeList inputs = {what->input_count + (what->weights_rank > 0), items};
  TF_Tensor *constant = what->weights_rank == 1 ? test_tensor(TF_FLOAT, DIMS(MATRIX), weights)
                                                : test_tensor(TF_FLOAT, DIMS(SIDE, SIDE), weights);
  TF_AttrBuilder *node = TF_NewAttrBuilder(what->op);
  opyard_plan *plan =
      what->weights_rank
          ? opyard_plan_new_with_constants(ctx, node, TEST_GPU, &inputs,
                                           (const TF_Tensor *[]){NULL, constant}, 0, test_status)
          : opyard_plan_new(ctx, node, TEST_GPU, &inputs, 0, test_status);
  TF_DeleteAttrBuilder(node);
  TF_DeleteTensor(constant);
  assert_ok(test_status);
  return plan;
}

/* Jobs. */

typedef struct manner {
  size_t offset; /* of each tensor from the start of its slot, in floats */
  bool is_part, has_scratch, allocates, is_in_place;
} manner;

typedef struct job {
  const subject *what;
  const opyard_plan *plan;
  manner how;
  void *stream, *buffer, *scratch;
  float *sent, *received; /* pinned; the allocated outputs are received after the buffer */
  float expected[2 * ARENA];
  TF_Tensor *allocated[MAX_OUTPUTS];
  TF_Status *status;
  gate gate;
} job;

static job jobs[2];

static job *start_job(int index, const subject *what, const opyard_plan *plan, manner how) {
  job *self = &jobs[index];
  if (!self->sent) {
    self->sent = caller->pin(sizeof(float) * ARENA);
    self->received = caller->pin(sizeof self->expected);
  }
  size_t scratch_size = how.has_scratch ? opyard_plan_scratch_size(plan) : 0;
  self->what = what;
  self->plan = plan;
  self->how = how;
  self->stream = caller->new_stream();
  self->buffer = caller->new_buffer(sizeof(float) * ARENA, how.is_part);
  self->scratch = scratch_size ? caller->new_buffer(scratch_size, how.is_part) : NULL;
  self->status = TF_NewStatus();
  return self;
}

static void end_job(job *self) {
  caller->finish(self->stream);
  caller->delete_stream(self->stream);
  caller->delete_buffer(self->buffer, self->how.is_part);
  if (self->scratch) caller->delete_buffer(self->scratch, self->how.is_part);
  TF_DeleteStatus(self->status);
}

static int count_outputs(const job *self) { return self->what->output_dims[1][0] ? 2 : 1; }

static size_t place_of_output(const job *self, int index) {
  if (self->how.allocates) return ARENA + (size_t)index * SLOT;
  return (self->how.is_in_place ? 0 : (size_t)(1 + index) * SLOT) + self->how.offset;
}

static void choose_values(job *self, uint64_t seed) {
  for (int i = 0; i < ARENA; i++) self->sent[i] = (float)test_random(&seed, 7);
  memset(self->received, 0, sizeof self->expected);
  memset(self->expected, 0, sizeof self->expected);
  memcpy(self->expected, self->sent, sizeof(float) * ARENA);
  self->what->expect(self->sent + self->how.offset,
                     (float *[]){self->expected + place_of_output(self, 0),
                                 self->expected + place_of_output(self, 1)});
}

static DLTensor tensor_at(const job *self, size_t place, const int64_t *dims) {
  DLTensor tensor = *opyard_plan_input(self->plan, 0);
  tensor.data = self->buffer;
  tensor.byte_offset = place * sizeof(float);
  tensor.shape = (int64_t *)dims;
  return tensor;
}

static TF_Code call(job *self, void *stream) {
  static const int64_t dims[] = {SIDE, SIDE};
  DLTensor x = tensor_at(self, self->how.offset, dims), outputs[MAX_OUTPUTS];
  for (int i = 0; i < count_outputs(self); i++)
    outputs[i] = tensor_at(self, place_of_output(self, i), self->what->output_dims[i]);
  opyard_call_options options = {sizeof options, self->scratch,
                                 self->scratch ? opyard_plan_scratch_size(self->plan) : 0, stream,
                                 self->how.allocates ? self->allocated : NULL};
  return opyard_plan_call_with(self->plan, (DLTensor[]){x, x}, self->what->input_count,
                               self->how.allocates ? NULL : outputs, count_outputs(self), &options,
                               self->status);
}

static TF_Code queue_job(job *self) {
  caller->write(self->stream, self->buffer, self->sent, sizeof(float) * ARENA);
  TF_Code code = call(self, self->stream);
  caller->read(self->stream, self->received, self->buffer, sizeof(float) * ARENA);
  for (int i = 0; i < MAX_OUTPUTS && self->allocated[i]; i++)
    caller->read(self->stream, self->received + place_of_output(self, i),
                 TF_TensorData(self->allocated[i]), TF_TensorByteSize(self->allocated[i]));
  return code;
}

/* Waits, and returns whether the outputs are right and the rest of the buffer is as it was. */
static bool finish_job(job *self) {
  caller->finish(self->stream);
  for (int i = 0; i < MAX_OUTPUTS; i++) {
    TF_DeleteTensor(self->allocated[i]);
    self->allocated[i] = NULL;
  }
  bool is_right = true;
  for (int i = 0; i < 2 * ARENA; i++) is_right &= self->received[i] == self->expected[i];
  return is_right;
}

static uint64_t last_seed;

static void queue_new_values(job *self) {
  choose_values(self, ++last_seed);
  queue_job(self);
  assert_ok(self->status);
}

static void run_job(job *self) {
  queue_new_values(self);
  assert_true(finish_job(self));
}

/* A driver may wait for every stream when it loads code or takes memory. So each test runs once
 * with a gate that soon gives up, before the run that shows that the host does not wait. */
enum { BRIEFLY = 5, PATIENTLY = 20000 };

static void hold(job *self, int patience_ms) {
  self->gate = (gate){.patience_ms = patience_ms};
  sem_init(&self->gate.opened, 0, 0);
  caller->hold(self->stream, &self->gate);
}

static void let_go(job *self) {
  bool has_waited = self->gate.gave_up && self->gate.patience_ms == PATIENTLY;
  sem_post(&self->gate.opened);
  bool is_right = finish_job(self);
  caller->end_hold(&self->gate);
  sem_destroy(&self->gate.opened);
  assert_false(has_waited);
  assert_true(is_right);
}

/* Tests of each plan. */

static void test_a_call_takes_its_place_on_the_stream(void **state) {
  const subject *what = *state;
  /* 256 floats suit a sub-buffer on any device, and one float on none. */
  static const manner manners[] = {
      {0},
      {.offset = 256, .has_scratch = true},
      {.offset = 1},
      {.offset = 256, .is_part = true},
      {.offset = 3, .is_part = true, .has_scratch = true},
      {.allocates = true},
      {.offset = 1, .has_scratch = true, .allocates = true},
  };
  opyard_plan *plan = new_plan(what);
  if (what == &subjects[LAYER]) assert_true(opyard_plan_scratch_size(plan) > 0);
  for (size_t i = 0; i < COUNT_OF(manners); i++) {
    job *self = start_job(0, what, plan, manners[i]);
    run_job(self);
    hold(self, what->waits ? BRIEFLY : PATIENTLY);
    queue_new_values(self);
    let_go(self);
    end_job(self);
  }
  opyard_plan_delete(plan);
}

static void test_a_stream_does_not_wait_for_another(void **state) {
  const subject *what = *state;
  opyard_plan *plan = new_plan(what);
  job *slow = start_job(0, what->waits ? &subjects[SUM] : what, NULL, (manner){.offset = 1});
  opyard_plan *slow_plan = what->waits ? new_plan(slow->what) : NULL;
  slow->plan = slow_plan ? slow_plan : plan;
  job *quick = start_job(1, what, plan, (manner){.offset = 1});
  for (int round = 0; round < 3; round++) {
    hold(slow, round < 2 || what->shares_state ? BRIEFLY : PATIENTLY);
    queue_new_values(slow);
    run_job(quick);
    let_go(slow);
  }
  end_job(slow);
  end_job(quick);
  opyard_plan_delete(slow_plan);
  opyard_plan_delete(plan);
}

enum { ROUNDS = 6 };

static void *repeat_job(void *argument) {
  job *self = argument;
  for (uint64_t round = 0; round < ROUNDS; round++) {
    choose_values(self, 2 * round + (uint64_t)(self - jobs));
    /* The first call's work is still queued when the second takes its memory. */
    bool is_right = self->how.allocates || queue_job(self) == TF_OK;
    is_right &= queue_job(self) == TF_OK;
    if (!finish_job(self) || !is_right) return NULL;
  }
  return self;
}

/* Takes blocks of a matrix's size on the device's own stream, and writes to them. */
static void stir_the_heap(void) {
  TFE_TensorHandle *zeros[4];
  for (size_t i = 0; i < COUNT_OF(zeros); i++)
    zeros[i] = test_move(ctx, TEST_GPU, test_handle(TF_FLOAT, DIMS(MATRIX), NULL));
  for (size_t i = 0; i < COUNT_OF(zeros); i++) TFE_DeleteTensorHandle(zeros[i]);
}

static void test_threads_have_a_stream_each(void **state) {
  const subject *what = *state;
  opyard_plan *plan = new_plan(what);
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) {
    job *self = start_job(i, what, plan, (manner){.offset = (size_t)i, .allocates = i == 0});
    assert_int_equal(pthread_create(&threads[i], NULL, repeat_job, self), 0);
  }
  TFE_TensorHandle *x = test_handle(TF_FLOAT, DIMS(MATRIX), weights);
  float twice[MATRIX];
  expect_twice(weights, (float *[]){twice});
  for (int round = 0; round < ROUNDS; round++) {
    TFE_TensorHandle *sum = test_run(test_on(TEST_GPU, test_op(ctx, "AddV2", x, x)));
    stir_the_heap();
    assert_handle(sum, TF_FLOAT, DIMS(MATRIX), twice);
    TFE_DeleteTensorHandle(sum);
  }
  TFE_DeleteTensorHandle(x);
  void *outcomes[2];
  for (int i = 0; i < 2; i++) pthread_join(threads[i], &outcomes[i]);
  for (int i = 0; i < 2; i++) {
    assert_ok(jobs[i].status);
    assert_non_null(outcomes[i]);
    end_job(&jobs[i]);
  }
  opyard_plan_delete(plan);
}

/* Other tests. Each has one job, and a plan that it need not delete. */

static opyard_plan *sole_plan;
static const size_t offsets[] = {0, 1, 256};

static job *start_sole_job(const subject *what, manner how) {
  sole_plan = new_plan(what);
  return start_job(0, what, sole_plan, how);
}

static int end_sole_job(void **state UNUSED) {
  end_job(&jobs[0]);
  opyard_plan_delete(sole_plan);
  return 0;
}

static void an_offset_needs_no_stream(void **state UNUSED) {
  job *self = start_sole_job(&subjects[LAYER], (manner){0});
  for (size_t i = 0; i < COUNT_OF(offsets); i++) {
    self->how.offset = offsets[i];
    choose_values(self, ++last_seed);
    caller->write(self->stream, self->buffer, self->sent, sizeof(float) * ARENA);
    caller->finish(self->stream);
    assert_int_equal(call(self, NULL), TF_OK);
    caller->read(opyard_plan_stream(sole_plan), self->received, self->buffer,
                 sizeof(float) * ARENA);
    caller->finish(opyard_plan_stream(sole_plan));
    assert_true(finish_job(self));
  }
}

static void an_elementwise_op_can_work_in_place(void **state UNUSED) {
  job *self = start_sole_job(&subjects[SUM], (manner){.is_in_place = true});
  for (size_t i = 0; i < COUNT_OF(offsets); i++) {
    self->how.offset = offsets[i];
    run_job(self);
  }
}

static void a_bad_offset_is_refused(void **state UNUSED) {
  job *self = start_sole_job(&subjects[VIEW], (manner){.is_part = true});
  const int64_t *dims = self->what->output_dims[0];
  DLTensor x = tensor_at(self, 0, dims), y = tensor_at(self, SLOT, dims);
  y.byte_offset += 2;
  opyard_plan_call(sole_plan, &x, 1, &y, 1, test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "output 0", "not a multiple of 4");
  if (caller != &opencl_caller) return;
  /* These lie within the buffer behind the sub-buffer. */
  const size_t places[] = {ARENA - MATRIX + 1, ARENA - MATRIX + 256};
  for (size_t i = 0; i < COUNT_OF(places); i++) {
    y = tensor_at(self, places[i], dims);
    opyard_plan_call(sole_plan, &x, 1, &y, 1, test_status);
    assert_status(test_status, TF_INVALID_ARGUMENT, "output 0", "do not fit in its cl_mem");
  }
}

static void dlpack_takes_an_offset(void **state UNUSED) {
  job *self = start_sole_job(&subjects[VIEW], (manner){.is_part = true});
  run_job(self);
  for (size_t i = 0; i < COUNT_OF(offsets); i++) {
    DLManagedTensor lent = {.dl_tensor = tensor_at(self, offsets[i], self->what->output_dims[0])};
    TFE_TensorHandle *taken = TFE_HandleFromDLPack(&lent, test_status, ctx);
    assert_ok(test_status);
    assert_handle(taken, TF_FLOAT, DIMS(SIDE, SIDE), self->expected + offsets[i]);
    TFE_DeleteTensorHandle(taken);
  }
}

static void expect_refusal(void *stream, TF_Code code, const char *phrase) {
  call(&jobs[0], stream);
  assert_status(jobs[0].status, code, phrase);
}

static void a_stream_that_cannot_serve_is_refused(void **state UNUSED) {
  job *self = start_sole_job(&subjects[LAYER], (manner){0});
  caller->offer_bad_streams(expect_refusal);
  run_job(self);
}

static void a_bad_index_fails_only_its_call(void **state UNUSED) {
  job *self = start_sole_job(&subjects[LOOKUP], (manner){0});
  for (int round = 0; round < 4; round++) {
    self->how = (manner){.offset = (size_t)round % 2, .allocates = round >= 2};
    choose_values(self, ++last_seed);
    self->sent[self->how.offset + 3] = MATRIX;
    queue_job(self);
    assert_status(self->status, TF_INVALID_ARGUMENT, "element 3 of indices is 4096");
    assert_null(self->allocated[0]);
    finish_job(self);
    run_job(self);
  }
}

/* In the next tests the host waits for one stream, which gives it time to overtake the held one. */

static void weights_outlast_the_work_that_reads_them(void **state UNUSED) {
  job *self = start_sole_job(&subjects[PRODUCT], (manner){0});
  run_job(self);
  hold(self, 10 * BRIEFLY);
  queue_new_values(self);
  opyard_plan_delete(sole_plan);
  sole_plan = NULL;
  stir_the_heap();
  assert_true(test_take_float(test_move(ctx, TEST_GPU, test_float(1))) == 1);
  let_go(self);
}

static void weights_do_not_go_to_another_stream_too_soon(void **state UNUSED) {
  job *other = start_sole_job(&subjects[SUM], (manner){.allocates = true});
  job *reader = start_job(1, &subjects[PRODUCT], NULL, (manner){0});
  /* The first outputs get new memory, so that their stream need not wait. */
  for (int round = 0; round < 12; round++) {
    opyard_plan *plan = new_plan(reader->what);
    reader->plan = plan;
    hold(reader, 4 * BRIEFLY);
    queue_new_values(reader);
    opyard_plan_delete(plan);
    run_job(other);
    let_go(reader);
  }
  end_job(reader);
}

static void a_call_follows_the_upload_of_its_weights(void **state UNUSED) {
  job *self = start_sole_job(&subjects[PRODUCT], (manner){0});
  run_job(self);
  void *own = opyard_plan_stream(sole_plan);
  opyard_plan_delete(sole_plan);
  stir_the_heap();
  caller->finish(own);
  gate closed = {.patience_ms = 10 * BRIEFLY};
  sem_init(&closed.opened, 0, 0);
  caller->hold(own, &closed);
  self->plan = sole_plan = new_plan(self->what);
  queue_new_values(self);
  bool is_right = finish_job(self);
  caller->finish(own);
  caller->end_hold(&closed);
  assert_true(is_right);
}

static void ops_can_take_an_allocated_output_at_once(void **state UNUSED) {
  job *self = start_sole_job(&subjects[PRODUCT], (manner){.allocates = true});
  run_job(self);
  hold(self, 10 * BRIEFLY);
  queue_new_values(self);
  TFE_TensorHandle *y = TFE_NewTensorHandle(self->allocated[0], test_status);
  assert_handle(y, TF_FLOAT, DIMS(SIDE, SIDE), self->expected + ARENA);
  TFE_DeleteTensorHandle(y);
  let_go(self);
}

static void memory_is_reused_and_can_be_given_back(void **state UNUSED) {
  job *self = start_sole_job(&subjects[OPEN_LAYER], (manner){.offset = 1, .allocates = true});
  size_t held[2] = {0}, in_use, cached;
  for (int round = 0; round < 12; round++) {
    /* A new stream takes over what a finished one has left. */
    caller->delete_stream(self->stream);
    self->stream = caller->new_stream();
    run_job(self);
    opyard_gpu_memory_use(ctx, TEST_GPU, &in_use, &cached, test_status);
    held[round >= 8] = in_use + cached;
  }
  assert_int_equal(held[1], held[0]);
  hold(self, BRIEFLY);
  self->how.allocates = false;
  queue_new_values(self);
  assert_int_equal(opyard_gpu_set_memory_limit(ctx, TEST_GPU, in_use, test_status), TF_OK);
  assert_int_equal(opyard_gpu_set_memory_limit(ctx, TEST_GPU, SIZE_MAX, test_status), TF_OK);
  let_go(self);
}

static void a_variable_is_updated_in_the_order_of_the_calls(void **state UNUSED) {
  static const subject accumulate = {"", "accumulate", expect_twice, 1, SQUARE};
  TFE_TensorHandle *zeros = test_handle(TF_FLOAT, DIMS(SIDE, SIDE), NULL);
  TFE_TensorHandle *variable = test_variable(ctx, TEST_GPU, "sum", zeros);
  job *first = start_sole_job(&accumulate, (manner){0});
  job *second = start_job(1, &accumulate, sole_plan, (manner){0});
  for (int round = 0; round < 2; round++) {
    test_update(ctx, "AssignVariableOp", variable, zeros);
    hold(first, 10 * BRIEFLY);
    queue_new_values(first);
    queue_new_values(second);
    for (int i = SLOT; i < SLOT + MATRIX; i++) second->expected[i] += first->expected[i];
    assert_true(finish_job(second));
    let_go(first);
    TFE_TensorHandle *sum = test_run(test_read_op(ctx, variable, TF_FLOAT));
    assert_handle(sum, TF_FLOAT, DIMS(SIDE, SIDE), second->expected + SLOT);
    TFE_DeleteTensorHandle(sum);
  }
  end_job(second);
  TFE_DeleteTensorHandle(variable);
  TFE_DeleteTensorHandle(zeros);
}

static struct {
  opyard_plan *plan;
  bool defers;
  void *stream;
  TF_Code on_another_stream;
} inner;

/* Doubles its input with a plan, on the stream that it is given. */
static void call_a_plan(void *state UNUSED, TF_OpKernelContext *context) {
  if (inner.defers) TF_IncNumDeferredOps(context);
  TF_Tensor *x,
      *y = TF_AllocateOutput(context, 0, TF_FLOAT, DIMS(SIDE, SIDE), sizeof weights, NULL);
  TF_GetInput(context, 0, &x, NULL);
  DLTensor tensors[3];
  for (int i = 0; i < 3; i++) {
    tensors[i] = *opyard_plan_input(inner.plan, 0);
    tensors[i].data = TF_TensorData(i < 2 ? x : y);
  }
  opyard_call_options options = {sizeof options, .stream = jobs[1].stream};
  TF_Status *status = TF_NewStatus();
  inner.on_another_stream =
      opyard_plan_call_with(inner.plan, tensors, 2, tensors + 2, 1, &options, status);
  options.stream = inner.stream = TF_GetStream(context, status);
  if (opyard_plan_call_with(inner.plan, tensors, 2, tensors + 2, 1, &options, status) != TF_OK)
    TF_OpKernelContext_Failure(context, status);
  TF_DeleteStatus(status);
  TF_DeleteTensor(x);
  TF_DeleteTensor(y);
  if (inner.defers) TF_DecNumDeferredOps(context);
}

static void a_users_kernel_gets_the_stream(void **state UNUSED) {
  static const subject twice = {"", "Twice", expect_twice, 1, SQUARE};
  test_register_op("Twice", .inputs = {"x: float"}, .outputs = {"y: float"});
  test_register_kernel("Twice", .device = "GPU", .compute = call_a_plan);
  inner.plan = new_plan(&subjects[SUM]);
  job *self = start_sole_job(&twice, (manner){.offset = 1});
  job *other = start_job(1, &twice, sole_plan, (manner){0});
  for (int round = 0; round < 4; round++) {
    inner.defers = round >= 2;
    hold(self, round % 2 ? PATIENTLY : BRIEFLY);
    queue_new_values(self);
    let_go(self);
    assert_ptr_equal(inner.stream, inner.defers ? opyard_plan_stream(sole_plan) : self->stream);
    assert_int_equal(inner.on_another_stream, TF_INVALID_ARGUMENT);
  }
  end_job(other);
  opyard_plan_delete(inner.plan);
}

static bool start(void) {
  const char *driver = getenv("OPYARD_GPU");
  caller = driver && strcmp(driver, "opencl") == 0 ? &opencl_caller : &cuda_caller;
  TFE_ContextOptions *options = TFE_NewContextOptions();
  ctx = TFE_NewContext(options, test_status);
  TFE_DeleteContextOptions(options);
  if (!ctx) return false;
  TF_AttrBuilder *node = TF_NewAttrBuilder("Relu");
  TF_AttrBuilderSetType(node, "T", TF_FLOAT);
  opyard_plan *plan = opyard_plan_new(ctx, node, TEST_GPU, NULL, 0, test_status);
  TF_DeleteAttrBuilder(node);
  if (!opyard_plan_stream(plan)) return false;
  caller->start(plan);
  opyard_plan_delete(plan);
  test_add_functions(ctx, layer_function);
  test_add_functions(ctx, other_functions);
  for (int column = 0; column < SIDE; column++) {
    weights[to_the_left(column, PLUS) * SIDE + column] = 1;
    weights[to_the_left(column, MINUS) * SIDE + column] = -1;
  }
  return true;
}

#ifdef __SANITIZE_THREAD__
enum { IS_CHECKING_THREADS = 1 };
#else
enum { IS_CHECKING_THREADS = 0 };
#endif

#define SOLE(test) cmocka_unit_test_teardown(test, end_sole_job)

int main(void) {
  if (!start()) {
    (void)fprintf(stderr, "gpu_plans: %s\n", TF_Message(test_status));
    return 2;
  }
  const struct CMUnitTest tests[] = {
      SOLE(an_offset_needs_no_stream),
      SOLE(an_elementwise_op_can_work_in_place),
      SOLE(a_bad_offset_is_refused),
      SOLE(dlpack_takes_an_offset),
      SOLE(a_stream_that_cannot_serve_is_refused),
      SOLE(a_bad_index_fails_only_its_call),
      SOLE(weights_outlast_the_work_that_reads_them),
      SOLE(weights_do_not_go_to_another_stream_too_soon),
      SOLE(a_call_follows_the_upload_of_its_weights),
      SOLE(ops_can_take_an_allocated_output_at_once),
      SOLE(memory_is_reused_and_can_be_given_back),
      SOLE(a_variable_is_updated_in_the_order_of_the_calls),
      SOLE(a_users_kernel_gets_the_stream),
  };
  /* The first two have one thread, and are slow under ThreadSanitizer. */
  int failures = 0;
  if (!IS_CHECKING_THREADS) {
    failures += test_run_rows(subjects, test_a_call_takes_its_place_on_the_stream);
    failures += test_run_rows(subjects, test_a_stream_does_not_wait_for_another);
  }
  failures += test_run_rows(subjects, test_threads_have_a_stream_each);
  failures += cmocka_run_group_tests(tests, NULL, NULL);
  TFE_DeleteContext(ctx);
  return failures > 0;
}
