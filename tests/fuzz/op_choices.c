#include "tests/fuzz/op_choices.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "attrs/signature.h"
#include "core/half.h"
#include "proto/tensor.h"
#include "tests/fuzz/op_forms.h"

enum { MOST_CHOSEN_ELEMENTS = 12 };

/* Strings that mean something to some op. */
static const char *const words[] = {"a",
                                    "",
                                    "b",
                                    " ",
                                    "short, or too long to lie inline",
                                    "UTF-8",
                                    "UTF-16-BE",
                                    "utf-8",
                                    "BYTE",
                                    "-12.5e1",
                                    "0x7fffffff",
                                    "nan",
                                    "{} %s",
                                    "{}",
                                    "(a+)|\\1",
                                    "[^ ]*",
                                    "\xc3\xa9\xf0\x9f\x98\x80",
                                    "\xff\xc3",
                                    "QUJD",
                                    "a 1\nb 2\n",
                                    "\t",
                                    "2 0,1",
                                    "bilinear",
                                    "lanczos3",
                                    "NEAREST",
                                    "CONSTANT",
                                    "ROW_SPLITS",
                                    "VALUE_ROWIDS",
                                    "FIRST_DIM_SIZE",
                                    "\x1b[2J"};

int choose(trial *self, int count) {
  proto_reader *choices = &self->sequence->choices;
  return choices->at < choices->end ? *choices->at++ % count : 0;
}

/* A word, or the bytes that come next. */
static TF_StringView choose_string(trial *self) {
  proto_reader *choices = &self->sequence->choices;
  int choice = choose(self, 256);
  if (choice < 128)
    return (TF_StringView){words[choice % COUNT_OF(words)],
                           strlen(words[choice % COUNT_OF(words)])};
  size_t left = (size_t)(choices->end - choices->at),
         length = choice < 255 ? (size_t)choice - 128 : left;
  TF_StringView bytes = {(const char *)choices->at, length < left ? length : left};
  choices->at += bytes.len;
  return bytes;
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
  if (symbol <= '9') return symbol - '0';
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
  for (; *form != '#' && form[rank]; rank++) dims[rank] = dim_of_symbol(self, form[rank]);
  return limit_shape(self, dims, rank);
}

static void choose_element(trial *self, TF_DataType dtype, void *element) {
  int64_t number;
  TF_StringView string;
  switch (dtype) {
    case TF_FLOAT: *(float *)element = (float)choose_real(self); break;
    case TF_DOUBLE: *(double *)element = choose_real(self); break;
    case TF_HALF: *(uint16_t *)element = half_from_float((float)choose_real(self)); break;
    case TF_BFLOAT16: *(uint16_t *)element = bfloat16_from_float((float)choose_real(self)); break;
    case TF_BOOL: *(bool *)element = choose(self, 2); break;
    case TF_COMPLEX64: memcpy(element, (float[]){(float)choose_real(self), 1}, 8); break;
    case TF_COMPLEX128: memcpy(element, (double[]){choose_real(self), 1}, 16); break;
    case TF_STRING:
    case TF_VARIANT:
      string = choose_string(self);
      TF_StringCopy(element, string.data, string.len);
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
  if (*form == '#' && dtype_set_has(DTYPES_INTEGER, dtype) && is_usual(self)) {
    memcpy(elements, &(int64_t){strtol(form + 1, NULL, 10)}, dtype_size(dtype));
    return tensor;
  }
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
  for (int i = 0; i < def->output_count; i++)
    if (def->outputs[i].number_attr == name) return true;
  return false;
}

static attr_value choose_item(trial *self, const op_attr *attr) {
  static const TF_DataType of_tables[] = {TF_INT64, TF_STRING, TF_INT32, TF_FLOAT, TF_BOOL};
  attr_value value = {0};
  TF_Tensor *tensor;
  int64_t dims[SHAPE_MAX_RANK];
  switch (attr->kind) {
    case ATTR_BOOL: return attr_bool(choose(self, 2));
    case ATTR_FLOAT: return attr_float((float)choose_real(self));
    case ATTR_TYPE:
      if (strstr(self->def->name, "Table"))
        return attr_type(of_tables[choose(self, COUNT_OF(of_tables))]);
      return attr_type(choose_dtype(self, op_attr_allowed_types(attr)));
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
      if (attr->allowed.kind != ATTR_NONE)
        return attr_retain(
            attr_items(attr->allowed)[choose(self, (int)attr_length(attr->allowed))]);
      TF_StringView string = choose_string(self);
      attr_make_bytes(&value, ATTR_STRING, string.data, string.len, NULL);
      return value;
  }
}

/* Most lists describe a window, which slides along all but two axes: it has a 1 for each of
 * the others, or as padding two zeros. */
static attr_value choose_list(trial *self, const op_attr *attr) {
  bool is_window = attr->kind == ATTR_INT && is_usual(self);
  bool is_padding = strcmp(attr->name, "explicit_paddings") == 0;
  int rank = strstr(self->def->name, "3D") ? 5 : 4;
  int count = is_window ? rank << is_padding : (choose(self, 5) + 1) % 5;
  const attr_value *format = attr_set_lookup(&self->node->attrs, "data_format");
  int channels = format && strncmp(attr_bytes(*format), "NC", 2) == 0 ? 1 : rank - 1;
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

static const char *choose_form(trial *self, const op_arg *arg) {
  const char *form = op_form_of(self->def, arg);
  if (form && is_usual(self)) return form;
  TF_DataType before = self->input_count ? self->inputs[self->input_count - 1]->dtype : DTYPE_NONE;
  return before == TF_RESOURCE || before == TF_VARIANT ? "*" : "=";
}

static bool names_files(const op_def *def, const op_arg *arg) {
  return strstr(arg->name, "file") || strstr(arg->name, "prefix") || strstr(arg->name, "path") ||
         (strstr(def->name, "Matching") && strstr(arg->name, "pattern"));
}

/* Makes each string one of two names in the sequence's own folder. */
static void choose_paths(trial *self, const TF_Tensor *strings) {
  char *folder = self->sequence->folder, path[sizeof self->sequence->folder + 2];
  if (!folder[0]) {
    (void)snprintf(folder, sizeof self->sequence->folder, "/tmp/opyard-fuzz-XXXXXX");
    FUZZ_CHECK(mkdtemp(folder));
  }
  for (int64_t i = 0; i < strings->count; i++) {
    int length = snprintf(path, sizeof path, "%s/%c", folder, 'a' + choose(self, 2));
    TF_StringCopy((TF_TString *)tensor_data(strings) + i, path, (size_t)length);
  }
}

/* A result of an earlier call, by default the latest that has the type. NULL if there is none. */
static TF_Tensor *choose_result(trial *self, const op_arg *arg, TF_DataType dtype) {
  const sequence *earlier = self->sequence;
  const TF_Tensor *fitting[MOST_TENSORS];
  int count = 0;
  for (int i = earlier->result_count; i-- > 0;)
    if (earlier->results[i]->dtype == dtype) fitting[count++] = earlier->results[i];
  bool is_wanted = dtype == TF_RESOURCE || dtype == TF_VARIANT ||
                   strcmp(arg->name, "contents") == 0 || strcmp(arg->name, "serialized") == 0;
  if (count == 0 || is_usual(self) != is_wanted) return NULL;
  return tensor_new_shared(fitting[choose(self, count)], NULL);
}

/* NULL if there can be none. */
static TF_Tensor *choose_input(trial *self, const op_arg *arg, TF_DataType dtype) {
  bool is_path = dtype == TF_STRING && names_files(self->def, arg);
  TF_Tensor *input = is_path ? NULL : choose_result(self, arg, dtype);
  if (input || dtype == TF_RESOURCE) return input;
  input = choose_tensor(self, dtype, choose_form(self, arg));
  if (input && is_path) choose_paths(self, input);
  return input;
}

static bool choose_inputs(trial *self, TF_Status *status) {
  const op_def *def = self->def;
  const attr_set *attrs = &self->node->attrs;
  if (signature_validate(def, attrs, status) != TF_OK) return false;
  for (const op_arg *arg = def->inputs; arg < def->inputs + def->input_count; arg++) {
    int count;
    FUZZ_CHECK(signature_count(def, attrs, arg, 1, &count, status) == TF_OK);
    for (int i = 0; i < count; i++) {
      if (self->input_count == MOST_TENSORS) return false;
      TF_Tensor *input = choose_input(self, arg, signature_dtype(def, attrs, arg, i));
      if (!input) return false;
      self->inputs[self->input_count++] = input;
    }
  }
  return true;
}

bool choose_call(trial *self, TF_Status *status) {
  const op_def *def = self->def;
  for (int lists = 0; lists < 2; lists++) /* which depend on data_format */
    for (int i = 0; i < def->attr_count; i++)
      if (def->attrs[i].is_list == lists) choose_attr(self, &def->attrs[i]);
  return choose_inputs(self, status);
}
