/* Runs a standard op on the CPU. The input is its name, a colon, and bytes that choose attributes,
 * shapes and values. Shape inference must agree with the run, however little it is told. */
#include <math.h>
#include <stdio.h>

#include "attrs/rules.h"
#include "attrs/signature.h"
#include "core/half.h"
#include "proto/tensor.h"
#include "runtime/eager/op.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_TENSORS = 8, MOST_ELEMENTS = 1 << 14, MOST_CHOSEN_ELEMENTS = 12 };

typedef struct trial {
  proto_reader choices;
  const op_def *def;
  TF_AttrBuilder *node;
  int input_count;
  TF_Tensor *inputs[MOST_TENSORS];
  int64_t letter_sizes['z' - 'a' + 1]; /* 0 until chosen */
} trial;

/* Chance seldom gives these ops inputs that fit, so most of the time they follow a form. In one, a
 * small letter is a size, * is any shape, = is that of the input before, R is the first input's
 * rank and N the number of outputs. P is a permutation, and D the first input's dimensions. */
static const struct {
  const char *ops;
  const char *inputs[5];
} forms[] = {
    {" MatMul ", {"ab", "bc"}},
    {" BatchMatMulV2 ", {"mnab", "nbc"}},
    {" Conv2D DepthwiseConv2dNative MaxPool AvgPool ", {"nhwc", "yxco"}},
    {" FusedBatchNormV3 BiasAdd ", {"nhwc", "c", "c", "c", "c"}},
    {" Sum Mean Prod Max Min All Any ArgMax ArgMin Cumsum TopKV2 ExpandDims ", {"*", ""}},
    {" OneHot MatrixBandPart ", {"*", "", "", ""}},
    {" Slice StridedSlice Tile ", {"*", "R", "R", "R"}},
    {" Pad PadV2 ", {"*", "R2", ""}},
    {" Transpose ", {"*", "P"}},
    {" Reshape BroadcastTo ", {"*", "D"}},
    {" Fill ", {"a", ""}},
    {" Range ", {"", "", ""}},
    {" GatherV2 ", {"*", "*", ""}},
    {" ConcatV2 ", {"=", ""}},
    {" Split ", {"", "*"}},
    {" SplitV ", {"*", "N", ""}},
};

/* Choices. When the bytes run out each is the first, and that makes valid inputs. */

static int choose(trial *self, int count) {
  return self->choices.at < self->choices.end ? *self->choices.at++ % count : 0;
}

static int64_t choose_number(trial *self) {
  static const int64_t edges[] = {
      31,        32,        33,        64,        127,       128,           254,
      255,       256,       1000,      32767,     65536,     INT32_MAX - 1, INT32_MAX,
      INT32_MIN, 1LL << 31, 1LL << 32, 1LL << 40, 1LL << 62, INT64_MAX - 1, INT64_MAX,
      INT64_MIN, -INT64_MAX};
  int choice = choose(self, 256);
  if (choice < 128) return (choice + 1) % 4;
  if (choice < 224) return choice % 32 - 8;
  return edges[choice % COUNT_OF(edges)];
}

static double choose_real(trial *self) {
  static const double edges[] = {NAN, INFINITY, -INFINITY, -0.0, 0.5, -0.1, 1e-40, 3e38};
  int choice = choose(self, 4 * COUNT_OF(edges));
  return choice < 3 * (int)COUNT_OF(edges) ? (double)choose_number(self)
                                           : edges[choice % COUNT_OF(edges)];
}

static TF_DataType choose_dtype(trial *self, dtype_set set) {
  set &= DTYPES_ALL & ~DTYPE_BIT(TF_RESOURCE);
  for (int skipped = choose(self, __builtin_popcountll(set)); skipped > 0; skipped--)
    set &= set - 1;
  return dtype_set_first(set);
}

static bool is_usual(trial *self) { return choose(self, 8) != 7; }

static int64_t choose_size(trial *self) {
  int choice = choose(self, 16);
  return choice < 12 ? 1 + (choice + 1) % 6 : choose_number(self);
}

/* Often one that the first input has, since so many ops need sizes to agree. */
static int64_t choose_dim(trial *self) {
  const TF_Tensor *first = self->inputs[0];
  if (!first || first->rank == 0 || choose(self, 2)) return choose_size(self);
  return tensor_dims(first)[first->rank - 1 - choose(self, first->rank)];
}

static void shuffle(trial *self, int64_t *values, int count) {
  for (int i = 0; i + 1 < count; i++) {
    int other = i + choose(self, count - i);
    int64_t first = values[i];
    values[i] = values[other];
    values[other] = first;
  }
}

/* Only an empty shape keeps huge dimensions. */
static shape limit_shape(trial *self, int64_t *dims, int rank) {
  int64_t count = 1;
  for (int i = 0; i < rank; i++) {
    if (dims[i] < 0 || (count && dims[i] > MOST_ELEMENTS / count)) dims[i] = 1;
    count *= dims[i];
  }
  if (count == 0) shuffle(self, dims, rank);
  return (shape){rank, dims};
}

static shape choose_any_shape(trial *self, int64_t dims[SHAPE_MAX_RANK]) {
  int choice = choose(self, 256);
  int rank = choice < 224   ? (choice + 2) % 5
             : choice < 252 ? choice % 12
                            : SHAPE_MAX_RANK - choice % 2;
  for (int i = 0; i < rank; i++) dims[i] = i < 12 ? choose_dim(self) : 1;
  return limit_shape(self, dims, rank);
}

static int64_t dim_of_symbol(trial *self, char symbol) {
  if (symbol == '2') return 2;
  if (symbol == 'N') return attr_set_lookup(&self->node->attrs, "num_split")->bits;
  if (symbol < 'a') return self->inputs[0]->rank;
  int64_t *size = &self->letter_sizes[symbol - 'a'];
  if (*size == 0) return *size = choose_size(self);
  return is_usual(self) ? *size : choose_dim(self);
}

static shape choose_shape(trial *self, const char *form, int64_t dims[SHAPE_MAX_RANK]) {
  if (*form == '=' && self->input_count > 0 && choose(self, 2) == 0)
    return tensor_shape(self->inputs[self->input_count - 1]);
  if (*form == '=' || *form == '*') return choose_any_shape(self, dims);
  int rank = 0;
  for (; form[rank]; rank++) dims[rank] = dim_of_symbol(self, form[rank]);
  return limit_shape(self, dims, rank);
}

static void choose_element(trial *self, TF_DataType dtype, void *element) {
  int64_t number;
  switch (dtype) {
    case TF_FLOAT: *(float *)element = (float)choose_real(self); break;
    case TF_DOUBLE: *(double *)element = choose_real(self); break;
    case TF_HALF: *(uint16_t *)element = half_from_float((float)choose_real(self)); break;
    case TF_BFLOAT16: *(uint16_t *)element = bfloat16_from_float((float)choose_real(self)); break;
    case TF_BOOL: *(bool *)element = choose(self, 2); break;
    case TF_COMPLEX128: memcpy(element, (double[]){choose_real(self), 1}, 16); break;
    case TF_STRING:
    case TF_VARIANT:
      TF_StringCopy(element, "short, or too long to lie inline", choose(self, 32));
      break;
    default: number = choose_number(self); memcpy(element, &number, dtype_size(dtype));
  }
}

/* For the forms P and D. */
static void choose_order(trial *self, char form, const TF_Tensor *vector) {
  int64_t values[SHAPE_MAX_RANK];
  shape first = tensor_shape(self->inputs[0]);
  for (int i = 0; i < first.rank; i++) values[i] = form == 'P' ? i : first.dims[i];
  shuffle(self, values, first.rank);
  size_t size = dtype_size(vector->dtype);
  for (int i = 0; i < first.rank; i++) {
    if (!is_usual(self)) values[i] = choose_number(self);
    memcpy((char *)tensor_data(vector) + i * size, &values[i], size);
  }
}

/* NULL if no tensor can have the shape. */
static TF_Tensor *choose_tensor(trial *self, TF_DataType dtype, const char *form) {
  int64_t dims[SHAPE_MAX_RANK];
  tensor_layout layout;
  if (tensor_layout_init(&layout, dtype, choose_shape(self, form, dims), NULL) != TF_OK)
    return NULL;
  TF_Tensor *tensor = tensor_new(NULL);
  FUZZ_CHECK(tensor && tensor_init_host(tensor, &layout, NULL) == TF_OK);
  if (*form == 'P' || *form == 'D') {
    choose_order(self, *form, tensor);
    return tensor;
  }
  char *elements = tensor_data(tensor);
  size_t size = dtype_size(dtype), count = (size_t)layout.count;
  size_t done = count <= MOST_CHOSEN_ELEMENTS ? count : 3;
  for (size_t i = 0; i < done; i++) choose_element(self, dtype, elements + i * size);
  for (; done < count; done *= 2)
    tensor_copy_elements(elements + done * size, elements, dtype,
                         done < count - done ? done : count - done, NULL);
  return tensor;
}

static bool gives_length(const op_def *def, interned name) {
  for (int i = 0; i < def->input_count; i++)
    if (def->inputs[i].number_attr == name) return true;
  return def->output_count > 0 && def->outputs[0].number_attr == name;
}

static attr_value choose_item(trial *self, const op_attr *attr) {
  attr_value value = {0};
  TF_Tensor *tensor;
  int64_t dims[SHAPE_MAX_RANK];
  switch (attr->kind) {
    case ATTR_BOOL: return attr_bool(choose(self, 2));
    case ATTR_FLOAT: return attr_float((float)choose_real(self));
    case ATTR_TYPE: return attr_type(choose_dtype(self, op_attr_allowed_types(attr)));
    case ATTR_INT:
      return attr_int(gives_length(self->def, attr->name) ? (choose(self, 5) + 2) % 5
                                                          : choose_number(self));
    case ATTR_SHAPE: attr_make_shape(&value, choose_any_shape(self, dims), NULL); return value;
    case ATTR_TENSOR:
      tensor = choose_tensor(self, choose_dtype(self, DTYPES_ALL), "*");
      proto_tensor_to_attr(tensor, &value, NULL);
      TF_DeleteTensor(tensor);
      return value;
    default:
      return attr_retain(attr_items(attr->allowed)[choose(self, (int)attr_length(attr->allowed))]);
  }
}

/* Most lists describe a window, which slides along only two of four axes: it has a 1 for each of
 * the others, or as padding two zeros. */
static attr_value choose_list(trial *self, const op_attr *attr) {
  bool is_window = attr->kind == ATTR_INT && is_usual(self);
  bool is_padding = strcmp(attr->name, "explicit_paddings") == 0;
  int count = is_window ? 4 << is_padding : (choose(self, 5) + 1) % 5;
  const attr_value *format = attr_set_lookup(&self->node->attrs, "data_format");
  int channels = format && attr_bytes(*format)[1] == 'C' ? 1 : 3;
  attr_value list;
  FUZZ_CHECK(attr_begin_list(&list, count, NULL) == TF_OK);
  for (int i = 0; i < count; i++) {
    int axis = i >> is_padding;
    bool stays = is_window && (axis == 0 || axis == channels);
    attr_items(list)[i] = stays ? attr_int(!is_padding) : choose_item(self, attr);
  }
  attr_end_list(&list, TF_OK);
  return list;
}

/* Any error stays in the node. */
static void choose_attr(trial *self, const op_attr *attr) {
  if (attr->default_value.kind != ATTR_NONE && choose(self, 2) == 0) return;
  attr_value value = attr->is_list ? choose_list(self, attr) : choose_item(self, attr);
  builder_set(self->node, attr->name, TF_OK, value, NULL);
}

static const char *choose_form(trial *self, ptrdiff_t argument) {
  char word[64];
  (void)snprintf(word, sizeof word, " %s ", self->def->name);
  for (size_t i = 0; i < COUNT_OF(forms); i++)
    if (strstr(forms[i].ops, word) && is_usual(self)) return forms[i].inputs[argument];
  return "=";
}

static bool choose_inputs(trial *self, TF_Status *status) {
  const op_def *def = self->def;
  const attr_set *attrs = &self->node->attrs;
  if (signature_validate(def, attrs, status) != TF_OK) return false;
  for (const op_arg *arg = def->inputs; arg < def->inputs + def->input_count; arg++) {
    int count;
    FUZZ_CHECK(signature_count(def, attrs, arg, 1, &count, status) == TF_OK);
    for (int i = 0; i < count; i++) {
      TF_Tensor *input = choose_tensor(self, signature_dtype(def, attrs, arg, i),
                                       choose_form(self, arg - def->inputs));
      if (!input) return false;
      self->inputs[self->input_count++] = input;
    }
  }
  return true;
}

/* Not those that wait for others, keep state or call functions. Einsum has a target of its own. */
static bool is_self_contained(const op_def *def) {
  for (const op_attr *attr = def->attrs; attr < def->attrs + def->attr_count; attr++)
    if (attr->kind == ATTR_FUNC || (attr->kind == ATTR_STRING && attr->allowed.kind == ATTR_NONE))
      return false;
  return !(def->flags & OP_STATEFUL);
}

/* Any other name stands for some op too, so that changing a name is never in vain. */
static const op_def *find_op(const char *name, size_t length) {
  static const op_def *defs[256];
  static size_t count;
  if (count == 0) {
    arena memory = {0};
    for (op_entry **entry = registry_list(registry_or_default(NULL, NULL), &memory); *entry;
         entry++)
      if (op_entry_def(*entry) && is_self_contained(op_entry_def(*entry)) && count < COUNT_OF(defs))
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
static int run(const trial *self, bool donates, TF_Tensor **outputs, TF_Status *status) {
  TFE_Op *op = TFE_NewOp(fuzz_context(), self->def->name, status);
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

static bool same_numbers(const TF_Tensor *a, const TF_Tensor *b) {
  return a->dtype == b->dtype && a->count == b->count &&
         (dtype_is_boxed(a->dtype) || a->count == 0 ||
          memcmp(tensor_data(a), tensor_data(b), tensor_bytes(a)) == 0);
}

static bool run_and_compare(trial *self, const TF_ShapeAndTypeList *whole,
                            const TF_ShapeAndTypeList *partial, TF_Status *status) {
  TF_Tensor *outputs[MOST_TENSORS], *again[MOST_TENSORS];
  int count = run(self, false, outputs, status);
  if (count < 0) return false;
  FUZZ_CHECK(run(self, true, again, status) == count);
  FUZZ_CHECK(!whole || (whole->num_items == count && partial));
  for (int i = 0; i < count; i++) {
    if (whole) check_allows(self, &whole->items[i], outputs[i]);
    if (whole) check_allows(self, &partial->items[i], outputs[i]);
    FUZZ_CHECK(same_numbers(outputs[i], again[i]));
    TF_DeleteTensor(outputs[i]);
    TF_DeleteTensor(again[i]);
  }
  return true;
}

/* Inference may refuse what a kernel accepts, as in TensorFlow: see rule_is_in_kernel. */
static bool try_op(trial *self, TF_Status *status) {
  TF_Status *refusal = TF_NewStatus();
  TF_ShapeAndTypeList *partial = infer(self, true, refusal), *whole = infer(self, false, refusal);
  bool ran = !is_slow(whole) && run_and_compare(self, whole, partial, status);
  TF_DeleteShapeAndTypeList(whole);
  TF_DeleteShapeAndTypeList(partial);
  TF_DeleteStatus(refusal);
  return ran;
}

bool fuzz_op(const char *data, size_t size, TF_Status *status) {
  const char *colon = memchr(data, ':', size);
  if (!colon) return false;
  trial self = {.choices = {(const uint8_t *)colon + 1, (const uint8_t *)data + size},
                .def = find_op(data, (size_t)(colon - data))};
  self.node = TF_NewAttrBuilder(self.def->name);
  for (int lists = 0; lists < 2; lists++) /* which depend on data_format */
    for (int i = 0; i < self.def->attr_count; i++)
      if (self.def->attrs[i].is_list == lists) choose_attr(&self, &self.def->attrs[i]);
  bool ran = choose_inputs(&self, status) && try_op(&self, status);
  for (int i = 0; i < self.input_count; i++) TF_DeleteTensor(self.inputs[i]);
  TF_DeleteAttrBuilder(self.node);
  return ran;
}
