/* TF_AttrBuilder's setters, and the NodeDefs that it gives and takes. */
#include <math.h>
#include <stdio.h>

#include "core/attr_set.h"
#include "tests/support/messages.h"

/* Deletes the builder. */
static TF_Buffer *node_def_of(TF_AttrBuilder *builder) {
  TF_Buffer *bytes = opyard_attr_builder_to_node_def(builder, test_status);
  TF_DeleteAttrBuilder(builder);
  return bytes;
}

#define assert_node(builder, source) \
  assert_message(node_def_of(builder), &pb__node_def__descriptor, source)

static TF_AttrBuilder *from_text(const char *source) {
  TF_Buffer *bytes = test_message(&pb__node_def__descriptor, source);
  TF_AttrBuilder *builder =
      opyard_attr_builder_from_node_def(NULL, bytes->data, bytes->length, test_status);
  TF_DeleteBuffer(bytes);
  return builder;
}

#define ATTR(key, value) " attr { key: '" key "' value { " value " } } "

static const char single_values[] =
    "name: 'scope/node' op: 'Own' input: ['a', 'b:1', '^c'] device: '/gpu:1'"  //
    ATTR("bool", "b: true")                                                    //
    ATTR("float", "f: -0.5")                                                   //
    ATTR("func", "func { name: 'Inner'" ATTR("n", "i: 1") "}")                 //
    ATTR("int", "i: -9223372036854775808")                                     //
    ATTR("placeholder", "placeholder: 'T'")                                    //
    ATTR("proto", "i: 0")                                                      //
    ATTR("shape", "shape { dim { size: 2 } dim { size: -1 } }")                //
    ATTR("string", "s: 'a\\0b'")                                               //
    ATTR("tensor", "tensor { dtype: DT_INT8 tensor_shape {} int_val: -3 }")    //
    ATTR("type", "type: DT_UINT4")                                             //
    ATTR("unknown", "shape { unknown_rank: true }");

static const char lists[] = "name: 'Own' op: 'Own'"                                     //
    ATTR("bools", "list { b: [true, false] }")                                          //
    ATTR("empty", "list {}")                                                            //
    ATTR("floats", "list { f: [1, inf] }")                                              //
    ATTR("funcs", "list { func { name: 'Inner' } }")                                    //
    ATTR("ints", "list { i: [1, -2] }")                                                 //
    ATTR("shapes", "list { shape [{ dim { size: 3 } }, {}, { unknown_rank: true }] }")  //
    ATTR("strings", "list { s: ['ab', ''] }")                                           //
    ATTR("tensors",
         "list { tensor { dtype: DT_UINT8 tensor_shape { dim { size: 2 } }"
         "                tensor_content: 'hi' } }")  //
    ATTR("types", "list { type: [DT_FLOAT, DT_STRING] }");

static void every_kind_of_value_reaches_the_node_def(void **state UNUSED) {
  TF_AttrBuilder *node = TF_NewAttrBuilder("Own"), *inner = TF_NewAttrBuilder("Inner");
  TF_Tensor *tensor = test_tensor(TF_INT8, SCALAR, &(int8_t){-3});
  opyard_attr_builder_set_name(node, "scope/node");
  opyard_attr_builder_set_device(node, "/gpu:1");
  opyard_attr_builder_add_input(node, "a");
  opyard_attr_builder_add_input(node, "b:1");
  opyard_attr_builder_add_input(node, "^c");
  TF_AttrBuilderSetType(node, "type", TF_UINT4);
  opyard_attr_builder_set_string(node, "string", "a\0b", 3);
  opyard_attr_builder_set_int(node, "int", INT64_MIN);
  opyard_attr_builder_set_float(node, "float", -0.5F);
  opyard_attr_builder_set_bool(node, "bool", true);
  opyard_attr_builder_set_shape(node, "shape", DIMS(2, -1));
  opyard_attr_builder_set_shape(node, "unknown", NULL, -1);
  opyard_attr_builder_set_tensor(node, "tensor", tensor);
  opyard_attr_builder_set_int(inner, "n", 1);
  opyard_attr_builder_set_func(node, "func", inner);
  opyard_attr_builder_set_placeholder(node, "placeholder", "T");
  opyard_attr_builder_set_value_proto(node, "proto", "\x18\x00", 2);

  /* The values were copied. */
  *(int8_t *)TF_TensorData(tensor) = 0;
  TF_DeleteTensor(tensor);
  opyard_attr_builder_set_int(inner, "later", 2);
  TF_DeleteAttrBuilder(inner);
  assert_node(node, single_values);
}

static void every_kind_of_list_reaches_the_node_def(void **state UNUSED) {
  TF_AttrBuilder *node = TF_NewAttrBuilder("Own"), *inner = TF_NewAttrBuilder("Inner");
  TF_Tensor *tensor = test_tensor(TF_UINT8, DIMS(2), "hi");
  TF_AttrBuilderSetTypeList(node, "types", (TF_DataType[]){TF_FLOAT, TF_STRING}, 2);
  opyard_attr_builder_set_string_list(node, "strings", (const void *[]){"abc", NULL},
                                      (size_t[]){2, 0}, 2);
  opyard_attr_builder_set_int_list(node, "ints", DIMS(1, -2));
  opyard_attr_builder_set_int_list(node, "empty", NULL, 0);
  opyard_attr_builder_set_float_list(node, "floats", (float[]){1, INFINITY}, 2);
  opyard_attr_builder_set_bool_list(node, "bools", (unsigned char[]){2, 0}, 2);
  opyard_attr_builder_set_shape_list(
      node, "shapes", (const int64_t *[]){(int64_t[]){3}, NULL, NULL}, (int[]){1, 0, -1}, 3);
  opyard_attr_builder_set_tensor_list(node, "tensors", (const TF_Tensor *[]){tensor}, 1);
  opyard_attr_builder_set_func_list(node, "funcs", (const TF_AttrBuilder *[]){inner}, 1);
  TF_DeleteTensor(tensor);
  TF_DeleteAttrBuilder(inner);
  assert_node(node, lists);
}

static void a_node_def_comes_back_as_it_went_in(void **state UNUSED) {
  assert_node(from_text(single_values), single_values);
  assert_node(from_text(lists), lists);
}

static void defaults_are_filled_in_and_the_first_value_wins(void **state UNUSED) {
  test_register_op("Defaulted", .attrs = {"b: int = 1", "a: int = 2", "c: int"});
  TF_AttrBuilder *node = from_text("op: 'Defaulted' name: 'first'" ATTR("b", "i: 5"));
  opyard_attr_builder_set_int(node, "b", 6);
  opyard_attr_builder_set_name(node, "last");
  assert_node(node, "op: 'Defaulted' name: 'last'" ATTR("a", "i: 2") ATTR("b", "i: 5"));
}

/* Text cannot have a key twice, so the second gets its name in the bytes. */
static void the_last_of_duplicate_map_keys_wins(void **state UNUSED) {
  TF_Buffer *bytes =
      test_message(&pb__node_def__descriptor,
                   "op: 'Own'" ATTR("a", "i: 1") ATTR("b", "i: 2") ATTR("z", "s: 'last'"));
  *(char *)memchr(bytes->data, 'z', bytes->length) = 'a';
  TF_AttrBuilder *node =
      opyard_attr_builder_from_node_def(NULL, bytes->data, bytes->length, test_status);
  TF_DeleteBuffer(bytes);
  assert_node(node, "name: 'Own' op: 'Own'" ATTR("a", "s: 'last'") ATTR("b", "i: 2"));
}

static void a_node_from_a_node_def_can_be_checked(void **state UNUSED) {
  TF_AttrBuilder *node = from_text("op: 'AddV2'" ATTR("T", "type: DT_BOOL"));
  TF_AttrBuilderCheckCanRunOnDevice(node, "CPU", test_status);
  assert_status(test_status, TF_NOT_FOUND, "AddV2", "bool");
  TF_DeleteAttrBuilder(node);
  assert_null(from_text("name: 'no op'"));
  assert_status(test_status, TF_INVALID_ARGUMENT, "op");
}

static void a_setter_keeps_its_first_error(void **state UNUSED) {
  TF_AttrBuilder *nodes[13];
  size_t count = 0;
  for (size_t i = 0; i < COUNT_OF(nodes); i++) nodes[i] = TF_NewAttrBuilder("Identity");
  TF_AttrBuilderSetTypeList(nodes[count++], "bad", (TF_DataType[]){TF_FLOAT}, -1);
  TF_AttrBuilderSetTypeList(nodes[count++], "bad", NULL, 1);
  opyard_attr_builder_set_string(nodes[count++], "bad", NULL, 1);
  opyard_attr_builder_set_string(nodes[count++], "bad", "", (size_t)-1);
  opyard_attr_builder_set_string_list(nodes[count++], "bad", (const void *[]){"a", NULL},
                                      (size_t[]){1, 1}, 2);
  opyard_attr_builder_set_shape(nodes[count++], "bad", DIMS(-2));
  opyard_attr_builder_set_shape(nodes[count++], "bad", (int64_t[255]){0}, 255);
  opyard_attr_builder_set_shape_list(nodes[count++], "bad", (const int64_t *[]){NULL}, (int[]){1},
                                     1);
  opyard_attr_builder_set_tensor(nodes[count++], "bad", NULL);
  opyard_attr_builder_set_func_list(nodes[count++], "bad", (const TF_AttrBuilder *[]){NULL}, 1);
  opyard_attr_builder_set_func(nodes[count++], "outer", nodes[0]);
  opyard_attr_builder_set_placeholder(nodes[count++], "bad", NULL);
  opyard_attr_builder_set_value_proto(nodes[count++], "bad", "\x12\x05", 2);
  assert_int_equal(count, COUNT_OF(nodes));

  for (size_t i = 0; i < count; i++) {
    TF_AttrBuilderSetType(nodes[i], "T", TF_FLOAT);
    opyard_attr_builder_set_tensor(nodes[i], "second", NULL);
    TF_AttrBuilderCheckCanRunOnDevice(nodes[i], "CPU", test_status);
    assert_status(test_status, TF_INVALID_ARGUMENT, "'bad'");
    assert_null(node_def_of(nodes[i]));
    assert_status(test_status, TF_INVALID_ARGUMENT, "'bad'");
  }
}

static void the_number_of_attributes_is_limited(void **state UNUSED) {
  TF_AttrBuilder *node = TF_NewAttrBuilder("Identity");
  TF_AttrBuilderSetType(node, "T", TF_FLOAT);
  for (int count = 2; count <= ATTR_SET_MAX + 1; count++) {
    TF_AttrBuilderCheckCanRunOnDevice(node, "CPU", test_status);
    assert_ok(test_status);
    char name[16];
    (void)snprintf(name, sizeof name, "a%d", count);
    opyard_attr_builder_set_int(node, name, count);
  }
  assert_null(node_def_of(node));
  assert_status(test_status, TF_INVALID_ARGUMENT, "4096");
}

/* The deepest wire form: a list at each level, and a tensor's dimension at the bottom. */
static void functions_nest_only_as_deep_as_can_be_read_back(void **state UNUSED) {
  TF_AttrBuilder *node = TF_NewAttrBuilder("Own");
  TF_Tensor *tensor = test_tensor(TF_FLOAT, DIMS(2), NULL);
  opyard_attr_builder_set_tensor_list(node, "t", (const TF_Tensor *[]){tensor}, 1);
  TF_DeleteTensor(tensor);
  int depth = 0;
  for (TF_Buffer *bytes; (bytes = opyard_attr_builder_to_node_def(node, test_status)); depth++) {
    TF_DeleteAttrBuilder(
        opyard_attr_builder_from_node_def(NULL, bytes->data, bytes->length, test_status));
    assert_ok(test_status);
    TF_DeleteBuffer(bytes);
    TF_AttrBuilder *outer = TF_NewAttrBuilder("Own");
    opyard_attr_builder_set_func_list(outer, "f", (const TF_AttrBuilder *[]){node}, 1);
    TF_DeleteAttrBuilder(node);
    node = outer;
  }
  assert_status(test_status, TF_INVALID_ARGUMENT, "nest");
  assert_int_equal(depth, ATTR_MAX_NESTING + 1);
  TF_DeleteAttrBuilder(node);
}

static void a_getter_gives_the_value_or_the_default_of_its_own_kind(void **state UNUSED) {
  TF_AttrBuilder *node = TF_NewAttrBuilder("LeakyRelu");
  opyard_attr_builder_set_bool(node, "_flag", true);
  TF_DataType T;
  float alpha;
  bool flag;
  assert_int_equal(opyard_attr_builder_get_type(node, "T", &T, test_status), TF_OK);
  assert_int_equal(opyard_attr_builder_get_float(node, "alpha", &alpha, test_status), TF_OK);
  assert_int_equal(opyard_attr_builder_get_bool(node, "_flag", &flag, test_status), TF_OK);
  assert_true(T == TF_FLOAT && alpha == 0.2f && flag);
  opyard_attr_builder_get_bool(node, "alpha", &flag, test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "alpha", "float");
  opyard_attr_builder_get_float(node, "beta", &alpha, test_status);
  assert_status(test_status, TF_NOT_FOUND, "beta");
  TF_DeleteAttrBuilder(node);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_kind_of_value_reaches_the_node_def),
      cmocka_unit_test(every_kind_of_list_reaches_the_node_def),
      cmocka_unit_test(a_node_def_comes_back_as_it_went_in),
      cmocka_unit_test(defaults_are_filled_in_and_the_first_value_wins),
      cmocka_unit_test(the_last_of_duplicate_map_keys_wins),
      cmocka_unit_test(a_node_from_a_node_def_can_be_checked),
      cmocka_unit_test(a_getter_gives_the_value_or_the_default_of_its_own_kind),
      cmocka_unit_test(a_setter_keeps_its_first_error),
      cmocka_unit_test(the_number_of_attributes_is_limited),
      cmocka_unit_test(functions_nest_only_as_deep_as_can_be_read_back),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
