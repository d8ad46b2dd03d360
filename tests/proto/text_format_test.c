#include "proto/text_format.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/mem.h"
#include "proto/text_model.pb-c.h"

#define ANY &pb_text__any__descriptor

/* The kinds of integer that framework.proto has no field of. */
static const ProtobufCFieldDescriptor integer_fields[] = {
    {.name = "sint32", .id = 1, .label = PROTOBUF_C_LABEL_NONE, .type = PROTOBUF_C_TYPE_SINT32},
    {.name = "sint64", .id = 2, .label = PROTOBUF_C_LABEL_NONE, .type = PROTOBUF_C_TYPE_SINT64},
    {.name = "sfixed32", .id = 3, .label = PROTOBUF_C_LABEL_NONE, .type = PROTOBUF_C_TYPE_SFIXED32},
    {.name = "fixed64", .id = 4, .label = PROTOBUF_C_LABEL_NONE, .type = PROTOBUF_C_TYPE_FIXED64},
};
static const ProtobufCMessageDescriptor integers = {
    .short_name = "Integers", .n_fields = COUNT_OF(integer_fields), .fields = integer_fields};

static struct row {
  const char *name, *source;
  const char *hex;                        /* the wire form, as protoc --encode writes it */
  const char *error;                      /* or a part of the message */
  const ProtobufCMessageDescriptor *type; /* AttrValue if NULL */
} rows[] = {
    {"empty", "", .hex = ""},
    {"only a comment", "# i: 3", .hex = ""},
    {"as saved on Windows", "\xef\xbb\xbf# note\r\ni:\t3 # three\r\n", .hex = "1803"},
    {"lines that end in CR", "# note\ri: 3\r", .hex = "1803"},
    {"CR inside a comment", "# note\rf: 1\ni: 3", .hex = "1803"},
    {"angle brackets and separators", "list: < i: 1; i: 2, >;", .hex = "0a041a020102"},
    {"list of numbers", "list { i: [1, 2] i: [] i: 3 }", .hex = "0a051a03010203"},
    {"two packed fields", "list { i: 1 b: t }", .hex = "0a061a01012a0101"},
    {"list of messages", "list { shape [{}, <unknown_rank: 1>] }", .hex = "0a063a003a021801"},
    {"list of strings", "list { s: ['a' 'b', ''] }", .hex = "0a06120261621200"},
    {"tensor", "tensor { dtype: DT_INT32 int_val: 5 }", .hex = "420508033a0105"},
    {"zero in a oneof is kept", "i: 0", .hex = "1800"},
    {"a default is not a value", "func { name: '' name: 'a' }", .hex = "52030a0161"},

    {"hexadecimal", "i: 0X7f", .hex = "187f"},
    {"octal", "i: 017", .hex = "180f"},
    {"lowest int64", "i: - 9223372036854775808", .hex = "1880808080808080808001"},
    {"negative int32", "priority: -1", .hex = "30ffffffffffffffffff01",
     .type = &pb__kernel_def__descriptor},
    {"highest uint64", "tensor { uint64_val: 0xffffffffffffffff }",
     .hex = "420d8a010affffffffffffffffff01"},
    {"zigzag", "sint32: -2147483648 sint64: 1", .hex = "08ffffffff0f1002", .type = &integers},
    {"fixed", "sfixed32: -2 fixed64: 1", .hex = "1dfeffffff210100000000000000", .type = &integers},
    {"float with a suffix", "f: .5F", .hex = "250000003f"},
    {"float with an exponent", "f: 10.e-1", .hex = "250000803f"},
    {"negative zero", "f: -0", .hex = "2500000080"},
    {"highest float", "f: 3.4028235e38", .hex = "25ffff7f7f"},
    {"float overflow", "f: 1e39", .hex = "250000807f"},
    {"infinity", "f: -Infinity", .hex = "25000080ff"},
    {"not a number", "f: NaN", .hex = "250000c07f"},
    {"double", "tensor { double_val: 0.1 }", .hex = "420a32089a9999999999b93f"},
    {"bools", "list { b: [true, True, t, 1, false, False, f, 0] }",
     .hex = "0a0a2a080101010100000000"},
    {"enums", "list { type: [DT_FLOAT, DT_FLOAT_REF, 2, 99] }", .hex = "0a06320401650263"},

    {"adjacent strings", "s: 'a\"' # \n \"#'\"", .hex = "120461222327"},
    {"letter escapes", "s: '\\a\\b\\f\\n\\r\\t\\v\\?\\'\\\"\\\\'",
     .hex = "120b07080c0a0d090b3f27225c"},
    {"number escapes", "s: '\\0\\1011\\377\\x9z\\X414'", .hex = "1208004131ff097a4134"},
    {"Unicode escapes", "s: '\\u0041\\u00e9\\u20ac\\U0001f600'", .hex = "120a41c3a9e282acf09f9880"},
    {"surrogates", "s: '\\ud83d\\ude00\\ud83d'", .hex = "1207f09f9880eda0bd"},

    {"an Any of a known type", "[a/b.AssetFileDef] { filename: 'f' }",
     .hex = "0a10612f622e417373657446696c654465661203120166", .type = ANY},
    {"scalars of a user's type", "[a/B] { a: -1.5f b_: 'x' 'y' c: NAME d: -inf, }",
     .hex = "0a03612f42", .type = ANY},
    {"messages of a user's type", "[a/B] { a { b: < s: '}' > [x.com/a.B] { c: 1 } } }",
     .hex = "0a03612f42", .type = ANY},
    {"lists of a user's type", "[a/B] { a: [1, 'x'] c [{}, <>] d: [] }", .hex = "0a03612f42",
     .type = ANY},
    {"a variant", "tensor { variant_val { type_name: 'x' } }", .hex = "42057a030a0178",
     .type = &pb_text__attr_value__descriptor},

    {"unknown field", "lis {}", .error = "line 1, column 1: AttrValue has no field 'lis'"},
    {"misspelt field", "tensor {\n float_vals: 1 }",
     .error =
         "line 2, column 2: Tensor has no field 'float_vals'. The closest name is 'float_val'"},
    {"field like no other", "shape { rank: 1 }", .error = "Its fields are: dim, unknown_rank"},
    {"misspelt field that is not read", "experimental_type { args { type_ids: 1 } }",
     .error = "The closest name is 'type_id'", .type = &pb_text__node_def__descriptor},
    {"misspelt enum that is not read", "version: v2", .error = "found the unknown name 'v2'",
     .type = &pb_text__saver_def__descriptor},
    {"misspelt type", "[a/b.AssetFilesDef] {}", .error = "closest name is 'AssetFileDef'",
     .type = ANY},
    {"extension", "[a.b]: 1", .error = "has no field '[a.b]'"},
    {"message for bytes", "s: {}", .error = "expected a string in quotes for field 's'"},
    {"unknown enum name", "type: DT_FLOA",
     .error = "name 'DT_FLOA'. The closest name is 'DT_FLOAT'"},
    {"enum in quotes", "type: 'DT_FLOAT'", .error = "expected a name or an integer"},
    {"given twice", "i: 0\r\n  i: 2", .error = "line 2, column 3: field 'i' takes one value"},
    {"two of a oneof", "shape {} f: 2", .error = "only one of the fields 'shape' and 'f'"},
    {"columns count characters", "\xef\xbb\xbfs: '\xc3\xa9' \xc3\xa9",
     .error = "column 8: expected a field name, found '\xc3\xa9'"},
    {"control byte", "\x1b", .error = "found '\\x1b'"},
    {"UTF-16", "\xff\xfei", .error = "UTF-16"},
    {"no colon", "list { i [1] }", .error = "expected ':' for field 'i', found '['"},
    {"no value", "i:", .error = "expected an integer for field 'i', found the end of the text"},
    {"scalar for a message", "shape: 1", .error = "expected '{' for field 'shape'"},
    {"list for one value", "i: [1]", .error = "found '['"},
    {"comma ends a list", "list { i: [1,] }", .error = "found ']'"},
    {"no comma in a list", "list { i: [1 2] }", .error = "expected ',' or ']'"},
    {"two separators", "i: 1,;", .error = "found ';'"},
    {"wrong bracket", "list < }", .error = "expected a field name or '>', found '}'"},
    {"cut off", "\nlist {\n i: 1\n", .error = "the '{' on line 2 is not closed"},
    {"past int64", "i: 9223372036854775808", .error = "to 9223372036854775807"},
    {"past 64 bits", "tensor { uint64_val: 18446744073709551616 }", .error = "from 0 to"},
    {"below int32", "tensor { int_val: -2147483649 }", .error = "found '-2147483649'"},
    {"negative unsigned", "tensor { uint32_val: -0 }", .error = "from 0 to 4294967295"},
    {"float for an integer", "i: 1.0", .error = "expected an integer"},
    {"octal for a float", "f: 010", .error = "expected a decimal number"},
    {"bad octal", "i: 08", .error = "the malformed number '08'"},
    {"bad hexadecimal", "i: 0x", .error = "the malformed number '0x'"},
    {"bad exponent", "f: 1e+", .error = "the malformed number '1e+'"},
    {"two points", "f: 1.2.3", .error = "the malformed number '1.2.3'"},
    {"bad bool", "b: TRUE", .error = "expected true or false"},
    {"bool past one", "b: 2", .error = "from 0 to 1"},
    {"string across lines", "s: 'a\r\nb'", .error = "the unclosed string ''a'"},
    {"escaped last quote", "s: 'a\\'", .error = "the unclosed string"},
    {"bad escape", "s: 'a\\8'", .error = "column 6: expected an escape"},
    {"short Unicode escape", "s: '\\u12'", .error = "found '\\u12'"},
    {"past Unicode", "s: '\\U00110000'", .error = "expected an escape"},
    {"bad escape, skipped", "[a/B] { a: '\\x' }", .error = "expected an escape", .type = ANY},
    {"no colon, skipped", "[a/B] { a 1 }", .error = "expected ':' or '{'", .type = ANY},
    {"negative name, skipped", "[a/B] { a: -x }", .error = "expected a number", .type = ANY},
    {"nested list, skipped", "[a/B] { a: [[1]] }", .error = "expected a value", .type = ANY},
    {"bad extension name", "[a b]: 1", .error = "expected ']'"},
};

static const ProtobufCMessageDescriptor *type_of(const struct row *row) {
  return row->type ? row->type : &pb__attr_value__descriptor;
}

/* Reads from a block with nothing after it, so that a sanitizer sees any step past the end. */
static TF_Code transcode(const ProtobufCMessageDescriptor *type, const char *source, size_t length,
                         text *wire, TF_Status *status) {
  char *exact = mem_alloc(length);
  assert_non_null(exact);
  memcpy(exact, source, length);
  TF_Code code = proto_text_to_wire(type, exact, length, wire, status);
  mem_free(exact);
  return code;
}

static void assert_says(const TF_Status *status, const char *part) {
  if (!strstr(TF_Message(status), part)) fail_msg("\"%s\" lacks \"%s\"", TF_Message(status), part);
}

static void test_row(void **state) {
  const struct row *row = *state;
  TF_Status status = {0};
  text wire = {0}, hex = {0};
  text_add(&wire, "kept");
  TF_Code code = transcode(type_of(row), row->source, strlen(row->source), &wire, &status);
  for (size_t i = strlen("kept"); i < wire.length; i++)
    text_format(&hex, "%02x", (unsigned char)wire.data[i]);
  if (row->error) {
    assert_says(&status, row->error);
  } else {
    assert_string_equal(TF_Message(&status), "");
  }
  assert_int_equal(code, row->error ? TF_INVALID_ARGUMENT : TF_OK);
  assert_memory_equal(wire.data, "kept", strlen("kept"));
  assert_string_equal(text_string(&hex), row->error ? "" : row->hex);
  text_destroy(&wire);
  text_destroy(&hex);
  status_destroy(&status);
}

static void repeat(text *out, const char *piece, size_t count) {
  for (size_t i = 0; i < count; i++) text_add(out, piece);
}

static TF_Code read_attr(const text *source, arena *memory, Pb__AttrValue **out,
                         TF_Status *status) {
  const ProtobufCMessageDescriptor *type = &pb__attr_value__descriptor;
  text wire = {0};
  TF_Code code = transcode(type, text_string(source), source->length, &wire, status);
  if (code == TF_OK) code = proto_decode(type, wire.data, wire.length, memory, out, status);
  text_destroy(&wire);
  return code;
}

static void test_long_values_decode(void **state UNUSED) {
  static const size_t counts[] = {127, 128, 16383, 16384, 100000};
  for (size_t i = 0; i < COUNT_OF(counts); i++) {
    text source = {0};
    text_add(&source, "tensor { tensor_content: '");
    repeat(&source, "\\001", counts[i]);
    text_add(&source, "' string_val: '");
    repeat(&source, "a\\U0001f600", counts[i]);
    text_add(&source, "'");
    repeat(&source, " float_val: 0.5", counts[i]);
    text_add(&source, " dtype: DT_FLOAT }");
    arena memory = {0};
    Pb__AttrValue *value = NULL;
    if (read_attr(&source, &memory, &value, NULL) != TF_OK) {
      fail_msg("%zu values were refused", counts[i]);
    } else {
      assert_int_equal(value->tensor->tensor_content.len, counts[i]);
      assert_int_equal(value->tensor->string_val[0].len, 5 * counts[i]);
      assert_int_equal(value->tensor->n_float_val, counts[i]);
      assert_true(value->tensor->float_val[counts[i] - 1] == 0.5F);
      assert_int_equal(value->tensor->dtype, PB__DATA_TYPE__DT_FLOAT);
    }
    arena_destroy(&memory);
    text_destroy(&source);
  }
}

static void test_depth_is_limited(void **state UNUSED) {
  static const char *const chain[] = {"func {", "attr {", "value {"};
  for (size_t depth = PROTO_MAX_DEPTH; depth <= PROTO_MAX_DEPTH + 1; depth++) {
    text known = {0}, skipped = {0}, wire = {0};
    for (size_t level = 0; level < depth; level++) {
      text_add(&known, chain[level % 3]);
      text_add(&skipped, level ? "a {" : "[a/B] {");
    }
    repeat(&known, "}", depth);
    repeat(&skipped, "}", depth);
    TF_Status status = {0};
    arena memory = {0};
    Pb__AttrValue *value;
    TF_Code code = read_attr(&known, &memory, &value, &status);
    assert_int_equal(code, depth > PROTO_MAX_DEPTH ? TF_INVALID_ARGUMENT : TF_OK);
    if (code != TF_OK) assert_says(&status, "nested more than 100 deep");
    assert_int_equal(transcode(ANY, skipped.data, skipped.length, &wire, NULL), code);
    arena_destroy(&memory);
    status_destroy(&status);
    text_destroy(&known);
    text_destroy(&skipped);
    text_destroy(&wire);
  }
}

static void test_size_is_limited_before_reading(void **state UNUSED) {
  text wire = {0};
  assert_int_equal(proto_text_to_wire(&integers, NULL, PROTO_MAX_SIZE + 1, &wire, NULL),
                   TF_INVALID_ARGUMENT);
  assert_int_equal(proto_text_to_wire(&integers, NULL, 0, &wire, NULL), TF_OK);
}

static void test_output_without_memory(void **state UNUSED) {
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    const struct row *row = &rows[i];
    if (row->error) continue;
    text wire = {.failed = true};
    assert_int_equal(transcode(type_of(row), row->source, strlen(row->source), &wire, NULL),
                     TF_RESOURCE_EXHAUSTED);
  }
}

static size_t random_below(uint64_t *seed, size_t bound) {
  *seed = *seed * 6364136223846793005U + 1442695040888963407U;
  return (size_t)(*seed >> 33) % bound;
}

/* A row's source, with one run of bytes replaced by a part of another's, or by any byte. */
static void mutate(uint64_t *seed, text *out) {
  const char *base = rows[random_below(seed, COUNT_OF(rows))].source;
  const char *donor = rows[random_below(seed, COUNT_OF(rows))].source;
  size_t kept = random_below(seed, strlen(base) + 1);
  text_add_bytes(out, base, kept);
  if (random_below(seed, 4) == 0) {
    text_add_bytes(out, &(unsigned char){(unsigned char)random_below(seed, 256)}, 1);
  } else {
    donor += random_below(seed, strlen(donor) + 1);
    text_add_bytes(out, donor, random_below(seed, strlen(donor) + 1));
  }
  text_add(out, base + kept + random_below(seed, strlen(base + kept) + 1));
}

static void test_mutants_decode_or_say_where(void **state UNUSED) {
  enum { MUTANTS = 50000 };
  uint64_t seed = 1;
  size_t accepted = 0;
  for (int i = 0; i < MUTANTS; i++) {
    text source = {0};
    mutate(&seed, &source);
    TF_Status status = {0};
    arena memory = {0};
    Pb__AttrValue *value;
    if (read_attr(&source, &memory, &value, &status) == TF_OK) {
      accepted++;
    } else if (!strstr(TF_Message(&status), "contains a NUL")) { /* the decoder's own rule */
      assert_says(&status, ", column ");
    }
    arena_destroy(&memory);
    status_destroy(&status);
    text_destroy(&source);
  }
  assert_true(accepted > MUTANTS / 50);
}

int main(void) {
  struct CMUnitTest table[COUNT_OF(rows)];
  for (size_t i = 0; i < COUNT_OF(rows); i++)
    table[i] = (struct CMUnitTest){rows[i].name, test_row, .initial_state = &rows[i]};
  const struct CMUnitTest others[] = {
      cmocka_unit_test(test_long_values_decode),
      cmocka_unit_test(test_depth_is_limited),
      cmocka_unit_test(test_size_is_limited_before_reading),
      cmocka_unit_test(test_output_without_memory),
      cmocka_unit_test(test_mutants_decode_or_say_where),
  };
  return cmocka_run_group_tests(table, NULL, NULL) | cmocka_run_group_tests(others, NULL, NULL);
}
