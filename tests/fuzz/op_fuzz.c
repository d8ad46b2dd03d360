/* Runs standard ops on the CPU. The input is their names with spaces between, a colon, and bytes
 * that choose attributes, shapes and values. A call can take the results of earlier ones, which is
 * how it gets a variable, a table or a list. Shape inference must agree with each run, however
 * little it is told. */
#include <ftw.h>
#include <stdio.h>

#include "attrs/rules.h"
#include "runtime/eager/op.h"
#include "tests/fuzz/op_choices.h"
#include "tests/support/testing.h"

/* Not those that wait for others, print, call functions or work only in graphs. Einsum has a target
 * of its own. */
static bool can_be_fuzzed(const op_def *def) {
  static const char *const left_out[] = {"Collective", "Print", "Einsum"};
  for (size_t i = 0; i < COUNT_OF(left_out); i++)
    if (strstr(def->name, left_out[i])) return false;
  for (int i = 0; i < def->attr_count; i++)
    if (def->attrs[i].kind == ATTR_FUNC) return false;
  for (int i = 0; i < def->input_count; i++)
    if (def->inputs[i].is_ref) return false;
  for (int i = 0; i < def->output_count; i++)
    if (def->outputs[i].is_ref) return false;
  return true;
}

/* Any other name stands for some op too, so that changing a name is never in vain. */
static const op_def *find_op(const char *name, size_t length) {
  static const op_def *defs[2048];
  static size_t count;
  if (count == 0) {
    arena memory = {0};
    for (op_entry **entry = registry_list(registry_or_default(NULL, NULL), &memory); *entry;
         entry++)
      if (op_entry_def(*entry) && can_be_fuzzed(op_entry_def(*entry)) && count < COUNT_OF(defs))
        defs[count++] = op_entry_def(*entry);
    arena_destroy(&memory);
  }
  FUZZ_CHECK(count > 0);
  for (size_t i = 0; i < count; i++)
    if (text_spells(name, length, defs[i]->name)) return defs[i];
  return defs[hash_bytes(name, length) % count];
}

/* Inference */

/* With `hides`, some ranks, dimensions and values are unknown. */
static TF_ShapeAndTypeList *infer(trial *self, bool hides, TF_Status *status) {
  TF_ShapeAndTypeList *shapes = TF_NewShapeAndTypeList(self->input_count);
  const TF_Tensor *values[MOST_TENSORS];
  for (int i = 0; i < self->input_count; i++) {
    shape whole = tensor_shape(self->inputs[i]);
    int hidden = hides ? choose(self, 256) : 0;
    values[i] = hidden ? NULL : self->inputs[i];
    TF_ShapeAndTypeListSetShape(shapes, i, whole.dims, hidden & 128 ? SHAPE_UNKNOWN : whole.rank);
    for (int dim = 0; dim < shapes->items[i].num_dims; dim++)
      if (hidden >> dim % 6 & 2) shapes->items[i].dims[dim] = SHAPE_UNKNOWN;
  }
  TF_ShapeAndTypeList *inferred = opyard_attr_builder_infer(self->node, shapes, values, status);
  fuzz_check_message(status);
  TF_DeleteShapeAndTypeList(shapes);
  return inferred;
}

static void check_allows(const trial *self, const TF_ShapeAndType *item, const TF_Tensor *output) {
  shape_buffer merged;
  shape inferred = {item->num_dims, item->dims};
  shape_buffer_set(&merged, inferred);
  TF_Status status = {0};
  if (rule_merge_shape(&merged, tensor_shape(output), "inference and the run", &status) != TF_OK)
    fuzz_fail(__FILE__, __LINE__, self->def->name, TF_Message(&status));
}

/* Large, but not so absurd that it is refused at once. */
static bool is_slow(const TF_ShapeAndTypeList *inferred) {
  for (int i = 0; inferred && i < inferred->num_items; i++) {
    int64_t count;
    shape output = {inferred->items[i].num_dims, inferred->items[i].dims};
    if (rule_count(output, &count, NULL) == TF_OK && count > 4LL * MOST_ELEMENTS &&
        count < 1LL << 40)
      return true;
  }
  return false;
}

/* Running */

static TF_Tensor *copy_tensor(const TF_Tensor *tensor) {
  tensor_layout layout = tensor_layout_of(tensor);
  TF_Tensor *copy = tensor_new(NULL);
  FUZZ_CHECK(copy && tensor_init_host(copy, &layout, NULL) == TF_OK);
  tensor_copy_elements(tensor_data(copy), tensor_data(tensor), tensor->dtype, (size_t)tensor->count,
                       NULL);
  return copy;
}

/* With `donates`, the op has the only reference to its inputs, and may write over them. */
static int run(TFE_Context *context, const trial *self, bool donates, TF_Tensor **outputs,
               TF_Status *status) {
  TFE_Op *op = TFE_NewOp(context, self->def->name, status);
  FUZZ_CHECK(op && attr_set_merge(&op->builder.attrs, &self->node->attrs, status) == TF_OK);
  op->next_arg = OP_NOT_INFERRING;
  for (int i = 0; i < self->input_count; i++) {
    TF_Tensor *copy = donates ? copy_tensor(self->inputs[i]) : NULL;
    TFE_TensorHandle *input = TFE_NewTensorHandle(copy ? copy : self->inputs[i], status);
    TFE_OpAddInput(op, input, status);
    FUZZ_CHECK_OK(status);
    TFE_DeleteTensorHandle(input);
    TF_DeleteTensor(copy);
  }
  TFE_TensorHandle *handles[MOST_TENSORS];
  int count = MOST_TENSORS;
  TFE_Execute(op, handles, &count, status);
  TFE_DeleteOp(op);
  if (TF_GetCode(status) != TF_OK) return -1;
  for (int i = 0; i < count; i++) {
    FUZZ_CHECK((outputs[i] = TFE_TensorHandleResolve(handles[i], status)));
    TFE_DeleteTensorHandle(handles[i]);
  }
  return count;
}

static bool same_elements(const TF_Tensor *a, const TF_Tensor *b) {
  if (a->dtype != b->dtype || a->count != b->count) return false;
  if (!dtype_is_boxed(a->dtype))
    return a->count == 0 || memcmp(tensor_data(a), tensor_data(b), tensor_bytes(a)) == 0;
  const TF_TString *x = tensor_data(a), *y = tensor_data(b);
  for (int64_t i = 0; a->dtype == TF_STRING && i < a->count; i++) {
    size_t size = TF_StringGetSize(&x[i]);
    if (size != TF_StringGetSize(&y[i]) ||
        memcmp(TF_StringGetDataPointer(&x[i]), TF_StringGetDataPointer(&y[i]), size) != 0)
      return false;
  }
  return true;
}

/* An op without state gives the same when it may write over its inputs. A second run can lack
 * memory, which the fuzzer limits. */
static void check_repeats(TFE_Context *context, const trial *self, TF_Tensor *const *outputs,
                          int count) {
  if (self->def->flags & OP_STATEFUL || strstr(self->def->name, "File")) return;
  TF_Tensor *again[MOST_TENSORS];
  TF_Status *status = TF_NewStatus();
  int repeated = run(context, self, true, again, status);
  FUZZ_CHECK(repeated == count || TF_GetCode(status) == TF_RESOURCE_EXHAUSTED);
  for (int i = 0; i < repeated; i++) {
    if (!same_elements(outputs[i], again[i]))
      fuzz_fail(__FILE__, __LINE__, "the same results twice", self->def->name);
    TF_DeleteTensor(again[i]);
  }
  TF_DeleteStatus(status);
}

static bool run_and_compare(TFE_Context *context, trial *self, const TF_ShapeAndTypeList *whole,
                            const TF_ShapeAndTypeList *partial, TF_Status *status) {
  TF_Tensor *outputs[MOST_TENSORS];
  sequence *all = self->sequence;
  int count = run(context, self, false, outputs, status);
  if (count < 0) return false;
  check_repeats(context, self, outputs, count);
  if (whole && (whole->num_items != count || !partial))
    fuzz_fail(__FILE__, __LINE__, "inference from less to succeed too", self->def->name);
  /* What it declares is a promise of the graph's author, about a value that may be fed. */
  if (strcmp(self->def->name, "PlaceholderWithDefault") == 0) whole = NULL;
  for (int i = 0; i < count; i++) {
    if (whole) check_allows(self, &whole->items[i], outputs[i]);
    if (whole) check_allows(self, &partial->items[i], outputs[i]);
    if (all->result_count < MOST_TENSORS && outputs[i]->count <= MOST_ELEMENTS)
      all->results[all->result_count++] = outputs[i];
    else
      TF_DeleteTensor(outputs[i]);
  }
  return true;
}

/* Inference may refuse what a kernel accepts, as in TensorFlow: see rule_is_in_kernel. */
static bool try_op(TFE_Context *context, trial *self, TF_Status *status) {
  TF_Status *refusal = TF_NewStatus();
  TF_ShapeAndTypeList *partial = infer(self, true, refusal), *whole = infer(self, false, refusal);
  bool ran = !is_slow(whole) && run_and_compare(context, self, whole, partial, status);
  TF_DeleteShapeAndTypeList(whole);
  TF_DeleteShapeAndTypeList(partial);
  TF_DeleteStatus(refusal);
  return ran;
}

static bool try_call(TFE_Context *context, sequence *all, const op_def *def, TF_Status *status) {
  trial self = {.sequence = all, .def = def, .node = TF_NewAttrBuilder(def->name)};
  bool ran = choose_call(&self, status) && try_op(context, &self, status);
  fuzz_check_message(status);
  for (int i = 0; i < self.input_count; i++) TF_DeleteTensor(self.inputs[i]);
  TF_DeleteAttrBuilder(self.node);
  return ran;
}

static int remove_entry(const char *path, const struct stat *info UNUSED, int kind UNUSED,
                        struct FTW *place UNUSED) {
  return remove(path);
}

/* The input is accepted if every call runs. Each sequence has a context of its own, so that none
 * finds the resources of another. */
bool fuzz_op(const char *data, size_t size, TF_Status *status) {
  enum { MOST_CALLS = 12, OPEN_FOLDERS = 4 };
  const char *colon = memchr(data, ':', size);
  if (!colon) return false;
  TFE_Context *context = test_context(1);
  sequence all = {.choices = {(const uint8_t *)colon + 1, (const uint8_t *)data + size}};
  bool ran = true;
  for (int i = 0; i < MOST_CALLS && data <= colon; i++) {
    const char *space = memchr(data, ' ', (size_t)(colon - data)), *end = space ? space : colon;
    ran &= try_call(context, &all, find_op(data, (size_t)(end - data)), status);
    data = end + 1;
  }
  for (int i = 0; i < all.result_count; i++) TF_DeleteTensor(all.results[i]);
  TFE_DeleteContext(context);
  if (all.folder[0]) nftw(all.folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
  return ran;
}
