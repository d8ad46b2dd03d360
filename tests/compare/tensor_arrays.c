/* TensorArrays, stacks and optionals. Each run makes its own, and so starts afresh. */
#include "v1_graphs.h"

enum { GROWS = 1, KEEPS = 2, HAS_ONE_SHAPE = 4, OF_PAIRS = 8 };

typedef struct array {
  TF_Output handle, flow;
} array;

static TF_Output integer(double value) { return to_integer(number(value)); }

static TF_Output integers(TF_DataType dtype, int count, const double *values) {
  return add_constant(graph, new_name(), dtype, (shape){1, {count}}, values);
}

static TF_Output matrix(int rows) {
  return add_constant(graph, new_name(), TF_FLOAT, (shape){2, {rows, 2}}, NULL);
}

static array new_array(int size, int options) {
  TF_OperationDescription *description = begin("TensorArrayV3", OUTPUTS(integer(size)));
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  TF_SetAttrBool(description, "dynamic_size", (options & GROWS) != 0);
  TF_SetAttrBool(description, "clear_after_read", !(options & KEEPS));
  TF_SetAttrBool(description, "identical_element_shapes", (options & HAS_ONE_SHAPE) != 0);
  if (options & OF_PAIRS) TF_SetAttrShape(description, "element_shape", &(int64_t){2}, 1);
  TF_Output handle = finish(description);
  return (array){handle, second(handle)};
}

static array put(array to, const char *op, TF_Output a, TF_Output b) {
  return (array){to.handle, OP(op, to.handle, a, b, to.flow)};
}

static array write_item(array to, int index, TF_Output value) {
  return put(to, "TensorArrayWriteV3", integer(index), value);
}

/* With a `shape_attr`, the items are declared to be pairs. */
static TF_Output get(const char *op, const char *shape_attr, int count, const TF_Output *inputs) {
  TF_OperationDescription *description = begin(op, count, inputs);
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  if (shape_attr) TF_SetAttrShape(description, shape_attr, &(int64_t){2}, 1);
  return finish(description);
}

static TF_Output read_item(array from, int index) {
  return get("TensorArrayReadV3", NULL, OUTPUTS(from.handle, integer(index), from.flow));
}

static TF_Output size_of(array of) { return OP("TensorArraySizeV3", of.handle, of.flow); }

static array waiting_for(array of, TF_Output awaited) {
  TF_OperationDescription *description = begin("Identity", OUTPUTS(of.flow));
  TF_AddControlInput(description, awaited.oper);
  return (array){of.handle, finish(description)};
}

static void single_items(void) {
  for (int options = 0; options <= OF_PAIRS; options = options ? 2 * options : 1) {
    say("with options %d", options);
    array one = write_item(new_array(2, options), 0, numbers(2, 1));
    array was_read = waiting_for(one, read_item(one, 0));
    run("written", 0, OUTPUTS(read_item(one, 0), size_of(one)));
    run("never written", 0, OUTPUTS(read_item(one, 1)));
    run("read twice", 0, OUTPUTS(read_item(was_read, 0)));
    run("read past the end", 0, OUTPUTS(read_item(one, 2)));
    run("written twice", 0, OUTPUTS(write_item(one, 0, numbers(2, 1)).flow));
    run("written after a read", 0,
        OUTPUTS(write_item(waiting_for(one, read_item(one, 1)), 1, numbers(2, 1)).flow));
    run("written past the end", 0, OUTPUTS(size_of(write_item(one, 5, numbers(2, 1)))));
    run("written before the start", 0, OUTPUTS(write_item(one, -1, numbers(2, 1)).flow));
    run("another shape", 3, OUTPUTS(read_item(write_item(one, 1, x), 1)));
  }
  array plain = new_array(1, 0);
  run("a negative size", 0, OUTPUTS(size_of(new_array(-1, 0))));
  run("another dtype", 0, OUTPUTS(write_item(plain, 0, integer(1)).flow));
  run("closed", 0, OUTPUTS(size_of(waiting_for(plain, OP("TensorArrayCloseV3", plain.handle)))));
}

static void gather(const char *label, array from, int count, const char *shape_attr) {
  TF_Output indices = integers(TF_INT32, count, (double[]){1, 0, 1});
  run(label, 0,
      OUTPUTS(get("TensorArrayGatherV3", shape_attr, OUTPUTS(from.handle, indices, from.flow))));
}

static void concat(const char *label, array from, const char *shape_attr) {
  TF_Output joined = get("TensorArrayConcatV3", shape_attr, OUTPUTS(from.handle, from.flow));
  run(label, 0, OUTPUTS(joined, second(joined)));
}

static array scatter(array to, int count, const double *indices) {
  return put(to, "TensorArrayScatterV3", integers(TF_INT32, count, indices), matrix(count));
}

static array split(array to, int count, const double *lengths) {
  return put(to, "TensorArraySplitV3", matrix(3), integers(TF_INT64, count, lengths));
}

static array gradient_of(array of, const char *source) {
  TF_OperationDescription *description = begin("TensorArrayGradV3", OUTPUTS(of.handle, of.flow));
  TF_SetAttrString(description, "source", source, strlen(source));
  TF_Output handle = finish(description);
  return (array){handle, second(handle)};
}

static void gradients(void) {
  array forward = write_item(write_item(new_array(0, GROWS), 0, numbers(2, 1)), 1, numbers(3, 1));
  array once = write_item(gradient_of(forward, "a"), 0, numbers(2, 5));
  array later = {forward.handle, once.flow};
  run("a gradient that was never written", 0, OUTPUTS(read_item(once, 1), size_of(once)));
  run("written twice", 0,
      OUTPUTS(read_item(write_item(gradient_of(later, "a"), 0, numbers(2, 1)), 0)));
  run("in two shapes", 0, OUTPUTS(write_item(once, 0, numbers(3, 1)).flow));
  run("of another source", 0, OUTPUTS(read_item(gradient_of(later, "b"), 0)));
  run("growing afterwards", 0, OUTPUTS(write_item(later, 2, numbers(2, 1)).flow));
}

static void many_items(void) {
  array full = scatter(new_array(2, 0), 2, (double[]){1, 0});
  array half = scatter(new_array(2, 0), 1, (double[]){0});
  array uneven = write_item(half, 1, numbers(3, 0));
  gather("gathered", full, 2, NULL);
  gather("one gathered twice", full, 3, NULL);
  gather("and kept", scatter(new_array(0, KEEPS | GROWS), 2, (double[]){0, 1}), 3, NULL);
  gather("none gathered", full, 0, NULL);
  gather("none, with a shape", full, 0, "element_shape");
  gather("one never written", half, 2, NULL);
  gather("one never written, with a shape", half, 2, "element_shape");
  gather("different shapes", uneven, 2, NULL);
  gather("scattered past the end", scatter(new_array(2, 0), 2, (double[]){0, 2}), 0,
         "element_shape");
  gather("scattered twice", scatter(new_array(2, 0), 2, (double[]){0, 0}), 0, "element_shape");
  concat("different lengths", uneven, NULL);
  concat("other than declared", uneven, "element_shape_except0");
  concat("scalars", write_item(new_array(1, 0), 0, x), NULL);
  concat("none joined", new_array(0, 0), NULL);
  concat("none, with a shape", new_array(0, 0), "element_shape_except0");
  concat("split", split(new_array(2, 0), 2, (double[]){1, 2}), NULL);
  concat("split and grown", split(new_array(1, GROWS), 3, (double[]){1, 0, 2}), NULL);
  concat("split into too many", split(new_array(1, 0), 2, (double[]){1, 2}), NULL);
  concat("split into too few", split(new_array(3, GROWS), 2, (double[]){1, 2}), NULL);
  concat("lengths that fall short", split(new_array(2, 0), 2, (double[]){1, 1}), NULL);
}

static TF_Output stack_op(const char *op, TF_Output awaited, int count, const TF_Output *inputs) {
  TF_OperationDescription *description = begin(op, count, inputs);
  if (!strcmp(op, "StackV2") || !strcmp(op, "StackPopV2"))
    TF_SetAttrType(description, "elem_type", TF_FLOAT);
  TF_AddControlInput(description, awaited.oper);
  return finish(description);
}

static void stacks(void) {
  for (int most = -1; most <= 1; most += 2) {
    TF_Output stack = stack_op("StackV2", x, OUTPUTS(integer(most)));
    TF_Output one = stack_op("StackPushV2", x, OUTPUTS(stack, x));
    TF_Output top = stack_op(
        "StackPopV2", stack_op("StackPushV2", one, OUTPUTS(stack, numbers(2, 5))), OUTPUTS(stack));
    TF_Output bottom = stack_op("StackPopV2", top, OUTPUTS(stack));
    run("pushed and popped", 3, OUTPUTS(one, top, bottom));
    run("popped too often", 3, OUTPUTS(stack_op("StackPopV2", bottom, OUTPUTS(stack))));
    run("closed", 3,
        OUTPUTS(
            stack_op("StackPopV2", stack_op("StackCloseV2", one, OUTPUTS(stack)), OUTPUTS(stack))));
  }
}

static void get_value(const char *label, TF_Output optional, int count, TF_DataType last,
                      int rank) {
  TF_OperationDescription *description = begin("OptionalGetValue", OUTPUTS(optional));
  TF_SetAttrTypeList(description, "output_types", (TF_DataType[]){TF_FLOAT, last}, count);
  TF_SetAttrShapeList(description, "output_shapes", (const int64_t *[]){&(int64_t){2}, NULL},
                      (int[]){rank, -1}, count);
  TF_Output first = finish(description);
  run(label, 3, count, (TF_Output[]){first, second(first)});
}

static void optionals(void) {
  TF_OperationDescription *description = begin("OptionalFromValue", 0, NULL);
  TF_AddInputList(description, (TF_Output[]){x, integer(7)}, 2);
  TF_Output some = finish(description), none = finish(begin("OptionalNone", 0, NULL));
  run("OptionalHasValue", 3, OUTPUTS(OP("OptionalHasValue", some), OP("OptionalHasValue", none)));
  get_value("its tensors", some, 2, TF_INT32, 0);
  get_value("those of none", none, 2, TF_INT32, 0);
  get_value("too few", some, 1, TF_INT32, 0);
  get_value("another dtype", some, 2, TF_FLOAT, 0);
  get_value("another shape", some, 2, TF_INT32, 1);
}

void transcript(void) {
  void (*const parts[])(void) = {single_items, many_items, gradients, stacks, optionals};
  for (int i = 0; i < COUNT(parts); i++) in_new_session(parts[i]);
}
