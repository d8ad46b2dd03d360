#include "tests/support/random_graph.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/support/graphs.h"

enum { MOST_NODES = 200, MOST_SCOPES = 10, MOST_ITEMS = 10, MOST_VALUES = 24 };

typedef struct word {
  char s[160];
} word;

typedef struct node {
  word name, op, device, inputs[MOST_ITEMS], attrs[MOST_ITEMS]; /* an attribute is "name value" */
  size_t input_count, attr_count;
  bool is_inner; /* in one of TensorFlow 1's branches or loops */
} node;

typedef struct matrix {
  word name;
  const char *dtype;
} matrix;

typedef enum scope_kind { GRAPH, FUNCTION, CONDITION, READER } scope_kind;

/* The graph, or a function of a scalar i and a matrix x. A FUNCTION returns i + 1 and a matrix, a
 * CONDITION returns i < 2, and a READER is a FUNCTION that also takes a variable v. */
typedef struct scope {
  scope_kind kind;
  const char *dtype;
  node nodes[MOST_NODES];
  matrix values[MOST_VALUES];
  size_t node_count, value_count;
  word first_result;
  const char *rest; /* more fields of its FunctionDef, or of the graph's library */
} scope;

static scope scopes[MOST_SCOPES];
static size_t scope_count;
static const char *versions;
static uint64_t state;

static size_t below(size_t bound) { return (size_t)test_random(&state, bound); }

#define ANY(array) (array)[below(COUNT_OF(array))]
#define ONE_OF(...) ANY(((const char *[]){__VA_ARGS__}))

static PRINTF_LIKE(1) word spell(const char *format, ...) {
  word made;
  va_list arguments;
  va_start(arguments, format);
  assert_in_range(vsnprintf(made.s, sizeof made.s, format, arguments), 0, sizeof made.s - 1);
  va_end(arguments);
  return made;
}

/* Parts
 *
 * A part is a few nodes, one to a line: "Op:output_name inputs; attribute value; ...". In it,
 *   $a $b  are earlier matrices of the dtype $T     $1 $2 ...  are the outputs of its own lines
 *   $f $g  are new FUNCTIONs                        %1 %2 ...  are those nodes' names
 *   $c $r  are a new CONDITION and a new READER     $n         is a name that nothing else has
 *   $F $G  are the latest $f and $g again           $U         is any dtype
 *   @1     is the true output of a Switch           <1         is that of a later NextIteration
 * A line that starts with ~ is an inner node. The last line gives a matrix of $T. */

#define T "; T type:$T"
#define TENSOR(dtype, rest) \
  "Const:output; dtype type:" dtype "; value tensor{dtype:" dtype " " rest "}\n"
#define SQUARE "{dim{size:2} dim{size:2}}"
#define INT(value) TENSOR("DT_INT32", "int_val:" #value)
#define INTS(count, ...) \
  TENSOR("DT_INT32", "tensor_shape{dim{size:" #count "}} int_val:[" #__VA_ARGS__ "]")
#define VARIABLE                                            \
  "VarHandleOp:resource; dtype type:$T; shape shape" SQUARE \
  "; shared_name s:'$n'\n"                                  \
  "AssignVariableOp $1 $a; dtype type:$T\n"
#define PAIR "list{type:[DT_INT32,$T]}"
#define CALLING(attr, function) "; " attr " func{name:'" function "'}"
#define PASSING "; Tin " PAIR "; Tout " PAIR
#define BRANCHES(f, g) CALLING("then_branch", f) CALLING("else_branch", g) "; Tcond type:DT_BOOL"

#define INT_T "; T type:DT_INT32"
#define ENTER(input) "~Enter:output " input "; frame_name s:'$n'"
/* Two rounds, in each of which `body` is line 12, and makes the next matrix of @9. */
#define LOOP(body)                                                                       \
  INT(0)                                                                                 \
  ENTER("$1")                                                                            \
  INT_T "\n" ENTER("$a") T                                                               \
      "\n"                                                                               \
      "~Merge:output $2 <13; N i:2" INT_T "\n~Merge:output $3 <14; N i:2" T              \
      "\n"                                                                               \
      "~Const:output ^%4; dtype type:DT_INT32; value tensor{dtype:DT_INT32 int_val:1}\n" \
      "~LessEqual:z $4 $6" INT_T "\n~Switch:output_false $4 $7" INT_T                    \
      "\n"                                                                               \
      "~Switch:output_false $5 $7" T "\n~AddV2:z @8 $6" INT_T                            \
      "\n" ENTER("$b") "; is_constant b:true" T "\n~" body                               \
                       "\n"                                                              \
                       "~NextIteration:output $10" INT_T "\n~NextIteration:output $12" T "\n"
#define EXIT "~Exit:output $9" T
#define SWITCH INT(1) "Less:z i $1" INT_T "\n~Switch:output_false $a $2" T "\n"

static const char *const plain_parts[] = {
    SWITCH "~Neg:y @3" T "\n~Merge:output $3 $4; N i:2" T,
    SWITCH "~AddV2:z $3 $b" T "\n~Switch:output_false @3 $2" T "\n~Merge:output $4 $5 @5; N i:3" T,
    LOOP("Mul:z @9 $11" T) EXIT,
    "VariableV2:ref; dtype type:$T; shape shape" SQUARE
    "; shared_name s:'$n'\n"
    "Assign:output_ref $1 $a" T "\nAssignAdd:output_ref $2 $b" T "\nIdentity:output $3" T,
    INT(0) "TensorArrayV3:handle $1; dtype type:$T; dynamic_size b:true\n" TENSOR(
        "DT_FLOAT", "") "TensorArrayWriteV3:flow_out $2 $1 $a $3" T
                        "\n"
                        "TensorArrayReadV3:value $2 $1 $4; dtype type:$T",
    TENSOR("$T", "tensor_shape" SQUARE),
    "Neg:y $a" T,
    "Identity:output $a" T,
    "ZerosLike:y $a" T,
    "Relu:activations $a" T,
    "AddV2:z $a $b" T,
    "Mul:z $a $b" T,
    "AddN:sum $a $b $a; N i:3" T,
    "MatMul:product $a $b; transpose_b b:true" T,
    "Less:z $a $b" T "\nSelectV2:output $1 $a $b" T,
    "Cast:y $a; SrcT type:$T; DstT type:$U\nShape:output $1; T type:$U\nReshape:output $b $2" T,
    INTS(1, -1) "Reshape:output $a $1" T "\nShape:output $b" T "\nReshape:output $2 $3" T,
    INTS(2, 1, 0) "Transpose:y $a $1" T,
    INT(0) "Sum:output $a $1" T "\nBiasAdd:output $b $2; data_format s:'NHWC'" T,
    INT(0) "ConcatV2:output $a $b $1; N i:2" T "\nSplit:output $1 $2; num_split i:2" T,
    "Unpack:output $a; num i:2" T "\nPack:output $1 $1; N i:2" T,
    "Shape:output $a" T "\n" TENSOR("$T", "") "Fill:output $1 $2" T,
    VARIABLE "ReadVariableOp:value $1 ^%2; dtype type:$T",
    VARIABLE
    "AssignAddVariableOp $1 $b ^%2; dtype type:$T\n"
    "ReadVariableOp:value $1 ^%3; dtype type:$T",
    "NoOp\nOwn:y $a ^%1" T,
};

static const char *const calling_parts[] = {
    LOOP("PartitionedCall:output @8 @9" CALLING("f", "$f") PASSING) EXIT,
    "PartitionedCall:output i $a" CALLING("f", "$f") PASSING,
    "StatefulPartitionedCall:output i $a" CALLING("f", "$f") PASSING,
    "$f:y i $a",
    VARIABLE "StatefulPartitionedCall:output i $b $1 ^%2" CALLING(
        "f", "$r") "; Tin list{type:[DT_INT32,$T,DT_RESOURCE]}; Tout " PAIR,
    INT(1) "Less:z i $1; T type:DT_INT32\nLogicalNot:y $2\n"
           "StatelessIf:output $2 i $a" BRANCHES("$f", "$g") PASSING "\n"
           "If:output $3 i $4" BRANCHES("$F", "$G") PASSING,
    INT(0) "While:output $1 $a; T " PAIR CALLING("cond", "$c") CALLING("body", "$f"),
};

/* Most of these fail, and then on any data: their ops, attributes or shapes show it. */
static const char *const wrong_parts[] = {
    "Cholesky:output $a" T,
    LOOP("Mul:z @9 $a" T) EXIT,
    LOOP("Neg:y $5" T) EXIT,
    LOOP("Neg:y @9" T) "~Exit:output $5" T,
    LOOP("Neg:y @9" T) "~Neg:y $9" T,
    LOOP("Neg:y @9" T) EXIT "\n" ENTER("$15") T "\nNeg:y $15" T,
    "Exit:output $a" T,
    "Novel:y $a" T,
    "OwnWithoutShapes:y $a" T,
    "OwnWithoutKernel:y $a" T,
    "Neg:y $a; _kernel s:'odd'" T,
    "Tanh:y $a" T,
    "Placeholder:output; dtype type:$T",
    "Cast:y $a; SrcT type:$T; DstT type:DT_STRING\nCast:y $1; SrcT type:DT_STRING; DstT type:$T",
    TENSOR("$T", "tensor_shape" SQUARE) "Assign:output_ref $1 $a" T,
    TENSOR("$T", "tensor_shape" SQUARE " tensor_content:'abc'"),
    TENSOR("$T", "tensor_shape{dim{size:-1}}"),
    TENSOR("$T", "tensor_shape{unknown_rank:true}"),
    "Const:output; dtype type:$T; value tensor{dtype:DT_BOOL tensor_shape" SQUARE "}",
    TENSOR("$T", "tensor_shape" SQUARE) TENSOR("$T", "tensor_shape{dim{size:3}}") "Mul:z $1 $2" T,
    TENSOR("$T", "tensor_shape" SQUARE) INTS(1, 3) "Reshape:output $1 $2" T,
    TENSOR("$T", "tensor_shape" SQUARE) INTS(2, 0, 2) "Transpose:y $1 $2" T,
    TENSOR("$T", "") "MatMul:product $1 $a" T,
    "Inv:y $a" T,
    "Conv2D:output $a $b; strides list{i:[1,0,1,1]}; padding s:'SAME'" T,
    "Conv2D:output $a $b; strides list{i:[2,1,1,1]}; padding s:'SAME'" T,
    "MaxPool:output $a; ksize list{i:[1,0,1,1]}; strides list{i:[1,1,1,1]}; padding s:'SAME'" T,
    "Einsum:output $a $b; N i:2; equation s:'ab,bc->az'" T,
    INTS(2, 0, 0) "StridedSlice:output $a $1 $1 $1; Index type:DT_INT32; ellipsis_mask i:3" T,
    TENSOR("DT_STRING", "tensor_content:'abc'") "Shape:output $1; T type:DT_STRING\n"
        "Reshape:output $a $2" T,
    "Merge:output $a $b; N i:2" T,
};

static const char *any_dtype(void) {
  return ONE_OF("DT_FLOAT", "DT_FLOAT", "DT_FLOAT", "DT_DOUBLE", "DT_INT32");
}

static size_t add_function(scope_kind kind, const char *dtype, int depth);

static const char *find_matrix(const scope *in, const char *dtype) {
  for (;;) {
    const matrix *found = &in->values[below(in->value_count)];
    if (strcmp(found->dtype, dtype) == 0) return found->name.s;
  }
}

/* Reads a line whose $ and % are gone. Returns the name of the node's last output. */
static word add_node(scope *in, char *line) {
  assert_true(in->node_count < MOST_NODES);
  node *made = &in->nodes[in->node_count];
  *made = (node){.name = spell("n%zu", in->node_count++), .is_inner = *line == '~'};
  line += made->is_inner;
  char *head = strsep(&line, ";"), *output = strsep(&head, " ");
  made->op = spell("%s", strsep(&output, ":"));
  while (head) made->inputs[made->input_count++] = spell("%s", strsep(&head, " "));
  while (line) made->attrs[made->attr_count++] = spell("%s", strsep(&line, ";") + 1);
  bool is_direct_call = made->op.s[0] == 'f';
  int index = strstr(made->op.s, "Call") || strstr(made->op.s, "If") || strstr(made->op.s, "While");
  if (in->kind != GRAPH) return spell("%s:%s:%d", made->name.s, output ? output : "", index);
  return index || is_direct_call ? spell("%s:1", made->name.s) : made->name;
}

/* Reads the number of a line, which starts after `*at`, and leaves `*at` at its last digit. */
static size_t read_index(const char **at) {
  char *end;
  size_t number = strtoul(*at + 1, &end, 10);
  *at = end - 1;
  return number - 1;
}

/* Returns the name of the last line's output. */
// NOLINTNEXTLINE(misc-no-recursion)
static word add_lines(scope *in, const char *part, const char *dtype, int depth) {
  word outputs[20];
  size_t first = in->node_count, count = 0, f = 0, g = 0;
  const char *other_dtype = any_dtype();
  text line = {0};
  for (const char *at = part; *at; at += *at == '\n') {
    for (text_clear(&line); *at && *at != '\n'; at++) {
      if (strchr("%@<", *at)) {
        char sign = *at;
        text_format(&line, "n%zu", first + read_index(&at));
        if (sign == '@') text_add(&line, in->kind == GRAPH ? ":1" : ":output_true:0");
        if (sign == '<' && in->kind != GRAPH) text_add(&line, ":output:0");
        continue;
      }
      switch (*at == '$' ? *++at : 0) {
        case 0: text_add_bytes(&line, at, 1); break;
        case 'a':
        case 'b': text_add(&line, find_matrix(in, dtype)); break;
        case 'T': text_add(&line, dtype); break;
        case 'U': text_add(&line, other_dtype); break;
        case 'n': text_format(&line, "v%td_%zu", in - scopes, first); break;
        case 'f': text_format(&line, "f%zu", f = add_function(FUNCTION, dtype, depth)); break;
        case 'g': text_format(&line, "f%zu", g = add_function(FUNCTION, dtype, depth)); break;
        case 'c': text_format(&line, "f%zu", add_function(CONDITION, dtype, depth)); break;
        case 'r': text_format(&line, "f%zu", add_function(READER, dtype, depth)); break;
        case 'F': text_format(&line, "f%zu", f); break;
        case 'G': text_format(&line, "f%zu", g); break;
        default: at--, text_add(&line, outputs[read_index(&at)].s);
      }
    }
    outputs[count++] = add_node(in, line.data);
  }
  text_destroy(&line);
  return outputs[count - 1];
}

// NOLINTNEXTLINE(misc-no-recursion)
static void add_part(scope *in, const char *part, const char *dtype, int depth) {
  word name = add_lines(in, part, dtype, depth);
  in->values[in->value_count++] = (matrix){name, dtype};
}

/* The name of one of the first nodes. A StatelessIf is none, since a run that needs it without the
 * If after it takes only one of their branches. Nor is an inner node, which may be dead. */
static const char *any_node(const scope *in, size_t count) {
  const node *found = &in->nodes[below(count)];
  return (strcmp(found->op.s, "StatelessIf") == 0 || found->is_inner ? in->nodes : found)->name.s;
}

/* Soft placement lets all of these run. */
static void decorate(scope *in) {
  for (size_t i = 1; i < in->node_count; i++) {
    node *each = &in->nodes[i];
    if (!below(8) && !each->is_inner)
      each->inputs[each->input_count++] = spell("^%s", any_node(in, i));
    if (!below(10))
      each->attrs[each->attr_count++] =
          spell("_class list{s:'loc:@%s'}", any_node(in, in->node_count));
    if (!below(10))
      each->device = spell("%s", ONE_OF("/cpu:0", "/device:CPU:*", "/gpu:0", "/device:CPU:7",
                                        "/job:localhost", "/job:ps/task:1", "/device:TPU:0"));
  }
}

// NOLINTNEXTLINE(misc-no-recursion)
static void add_parts(scope *in, size_t count, int depth) {
  while (count--) {
    bool calls = depth < 2 && scope_count + 4 <= MOST_SCOPES && !below(4);
    add_part(in, calls ? ANY(calling_parts) : ANY(plain_parts),
             in->values[below(in->value_count)].dtype, depth + 1);
  }
}

static scope *add_scope(scope_kind kind, const char *dtype) {
  scope *made = &scopes[scope_count++];
  made->kind = kind;
  made->dtype = dtype;
  made->node_count = made->value_count = 0;
  made->rest = "";
  return made;
}

// NOLINTNEXTLINE(misc-no-recursion)
static size_t add_function(scope_kind kind, const char *dtype, int depth) {
  scope *made = add_scope(kind, dtype);
  made->values[made->value_count++] = (matrix){{"x"}, dtype};
  made->first_result = add_lines(made,
                                 kind == CONDITION ? INT(2) "Less:z i $1; T type:DT_INT32"
                                                   : INT(1) "AddV2:z i $1; T type:DT_INT32",
                                 dtype, depth);
  if (kind == READER) add_part(made, "ReadVariableOp:value v; dtype type:$T", dtype, depth);
  add_parts(made, below(4), depth);
  decorate(made);
  if (!below(5)) made->rest = ATTR("_noinline", "b: true");
  return (size_t)(made - scopes);
}

/* Damage. Some of it happens to be harmless. */

static void drop(word *items, size_t *count, size_t index) {
  if (index < *count) memmove(&items[index], &items[index + 1], (--*count - index) * sizeof *items);
}

static void set_attr(node *of, const char *name, const char *value) {
  word prefix = spell("%s ", name);
  for (size_t i = 0; i < of->attr_count; i++)
    if (strncmp(of->attrs[i].s, prefix.s, strlen(prefix.s)) == 0)
      drop(of->attrs, &of->attr_count, i);
  of->attrs[of->attr_count++] = spell("%s %s", name, value);
}

static void damage_attr(node *victim, const char *value) {
  word name = victim->attr_count ? victim->attrs[below(victim->attr_count)] : spell("T ");
  *strchr(name.s, ' ') = '\0';
  /* A variable that is declared with one dtype and given another fails as its state dictates. */
  if (!strstr(victim->op.s, "Var") || !strstr(value, "type:")) set_attr(victim, name.s, value);
}

static void damage_node(scope *in) {
  node *victim = &in->nodes[below(in->node_count)];
  const char *other = any_node(in, in->node_count);
  word *input = &victim->inputs[below(victim->input_count + !victim->input_count)];
  switch (below(16)) {
    case 0: *input = spell("%s", ONE_OF("gone", "^gone", "", "i:", "i:-1", "i:x:0")); break;
    case 1: *input = spell(in->kind == GRAPH ? "%s:2" : "%s:output:2", other); break;
    case 2: victim->name = spell("%s", other); break;
    case 3: victim->name = spell("%s", ONE_OF("", "_n", "a b", "a:0", "^a", "a/b-c.d")); break;
    case 4: victim->op = spell("%s", ONE_OF("", "Novel", "neg", "_Arg", "_Retval")); break;
    case 5:
      damage_attr(victim, spell("type:%s", ONE_OF("DT_INT64", "DT_BOOL", "DT_STRING",
                                                  "DT_FLOAT_REF", "DT_INVALID"))
                              .s);
      break;
    case 6:
      damage_attr(victim, ONE_OF("", "f:1", "i:-1", "s:'odd'", "list{}", "placeholder:'T'",
                                 "func{name:'gone'}"));
      break;
    case 7: drop(victim->attrs, &victim->attr_count, below(3)); break;
    case 8:
      set_attr(victim, ONE_OF("novel", "_novel", "_class", "_kernel", "_output_shapes"),
               ONE_OF("b:true", "list{}", "func{name:'gone'}"));
      break;
    case 9:
      if (victim->inputs[0].s[0] != '^') drop(victim->inputs, &victim->input_count, 0);
      break;
    case 10: victim->input_count = 0; break;
    case 11: victim->inputs[victim->input_count++] = spell("i"); break;
    case 12: victim->inputs[victim->input_count++] = spell("^%s", other); break; /* a cycle? */
    case 13: set_attr(victim, "_class", "list{s:'loc:@gone'}"); break;
    case 14: victim->device = spell("%s", ONE_OF("banana", "/cpu:x", "CPU:0", "/job:")); break;
    default:
      set_attr(victim, "_output_shapes",
               ONE_OF("list{shape" SQUARE "}", "list{shape{unknown_rank:true}}"));
  }
}

static void damage(void) {
  scope *in = &scopes[below(2) ? 0 : below(scope_count)];
  const char *dtype = in->values[in->value_count - 1].dtype;
  size_t way = below(12);
  if (way < 6) {
    damage_node(in);
  } else if (way < 10) {
    add_part(in, ANY(wrong_parts), dtype, 0);
  } else if (in->kind == GRAPH && way == 10) {
    versions = ONE_OF("producer: 9000 min_consumer: 9000", "producer: -1", "bad_consumers: 2129");
  } else if (in->kind == GRAPH) {
    in->rest = ONE_OF("function { signature { name: 'f1' } }", "function { signature { } }",
                      "function { signature { name: 'Neg' } }",
                      "gradient { function_name: 'f' gradient_func: 'g' }"
                      " gradient { function_name: 'f' gradient_func: 'h' }");
  } else if (way == 10) {
    if (in->kind == FUNCTION) add_part(in, spell("f%td:y i $a", in - scopes).s, dtype, 0);
  } else if (below(2)) {
    in->dtype = "DT_INT64";
  } else {
    in->first_result = spell("%s", ONE_OF("", "gone:z:0", "n1", "n1:z:1"));
  }
}

/* Writing */

static void write_nodes(const scope *in, text *out) {
  size_t order[MOST_NODES] = {0};
  bool shuffles = !below(3);
  for (size_t i = 0; i < in->node_count; i++) {
    size_t place = shuffles ? below(i + 1) : i;
    order[i] = order[place];
    order[place] = i;
  }
  for (size_t i = 0; i < in->node_count; i++) {
    const node *each = &in->nodes[order[i]];
    text_format(out, "%s { name: '%s' op: '%s' ", in->kind == GRAPH ? "node" : "node_def",
                each->name.s, each->op.s);
    if (each->device.s[0]) text_format(out, ON("%s"), each->device.s);
    for (size_t k = 0; k < each->input_count; k++) text_format(out, IN("%s"), each->inputs[k].s);
    for (const word *attr = each->attrs; attr < each->attrs + each->attr_count; attr++) {
      const char *value = strchr(attr->s, ' ');
      text_format(out, ATTR("%.*s", "%s"), (int)(value - attr->s), attr->s, value + 1);
    }
    text_add(out, "}\n");
  }
}

static void write_function(const scope *in, text *out) {
  text_format(out,
              "function { signature { name: 'f%td' input_arg { name: 'i' type: DT_INT32 }"
              " input_arg { name: 'x' type: %s } output_arg { name: 'j' type: %s }",
              in - scopes, in->dtype, in->kind == CONDITION ? "DT_BOOL" : "DT_INT32");
  if (in->kind == READER) text_add(out, " input_arg { name: 'v' type: DT_RESOURCE }");
  if (in->kind != CONDITION) text_format(out, " output_arg { name: 'y' type: %s }", in->dtype);
  text_format(out, " }\nret { key: 'j' value: '%s' } ret { key: 'y' value: '%s' } %s\n",
              in->first_result.s, in->values[in->value_count - 1].name.s, in->rest);
  write_nodes(in, out);
  text_add(out, "}\n");
}

void random_graph_write(uint64_t seed, text *out) {
  state = seed;
  scope_count = 0;
  scope *graph = add_scope(GRAPH, NULL);
  add_lines(graph, "Placeholder; dtype type:DT_INT32; shape shape{}", "", 0);
  graph->nodes[0].name = spell(RANDOM_GRAPH_SCALAR);
  for (size_t count = 1 + below(3); count--;)
    add_part(graph,
             ONE_OF("Placeholder; dtype type:$T", "Placeholder; dtype type:$T; shape shape" SQUARE,
                    "Placeholder; dtype type:$T; shape shape{dim{size:-1} dim{size:2}}"),
             any_dtype(), 0);
  add_parts(graph, below(12), 0);
  decorate(graph);
  versions = ONE_OF("", "producer: 21", "producer: 27", "producer: 2129 min_consumer: 12");
  if (below(2)) damage();
  write_nodes(graph, out);
  text_add(out, "library {\n");
  for (size_t i = 1; i < scope_count; i++) write_function(&scopes[i], out);
  text_format(out, "%s }\nversions { %s }\n", graph->rest, versions);
}

static void write_port(text *out, const char *side, size_t key, const char *tensor) {
  text_format(out, "%s { key: '%s%zu' value { name: '%s' } }\n", side, side, key, tensor);
}

/* A signature may feed an inner tensor, feed what it fetches, and leave out the scalar. It has all
 * the matrices: the check asks for one of which only the shape matters, and a run may not. */
void random_graph_write_saved_model(uint64_t seed, text *out) {
  text_add(out, "meta_graphs { meta_info_def { tags: 'serve' } graph_def {\n");
  random_graph_write(seed, out);
  const scope *graph = scopes;
  text_add(out, "}\nsignature_def { key: 'serving_default' value {\n");
  for (size_t i = 0; i < graph->node_count; i++)
    if (strcmp(graph->nodes[i].op.s, "Placeholder") == 0 && (i > 0 || below(4)))
      write_port(out, "inputs", i, graph->nodes[i].name.s);
  if (!below(8))
    write_port(out, "inputs", MOST_NODES, graph->values[below(graph->value_count)].name.s);
  write_port(out, "outputs", 0, graph->values[graph->value_count - 1].name.s);
  if (!below(5)) write_port(out, "outputs", 1, graph->values[below(graph->value_count)].name.s);
  text_add(out, "} }\n");
  if (!below(8))
    text_format(out, "collection_def { key: 'legacy_init_op' value { node_list { value: '%s' } } }",
                any_node(graph, graph->node_count));
  text_add(out, "}\n");
}

void random_graph_register_ops(void) {
#define LIKE_IDENTITY .inputs = {"x: T"}, .outputs = {"y: T"}, .attrs = {"T: type"}
  test_register_op("Own", LIKE_IDENTITY, .shape_fn = TF_ShapeInferenceContextSetUnknownShape);
  test_register_op("OwnWithoutKernel", LIKE_IDENTITY,
                   .shape_fn = TF_ShapeInferenceContextSetUnknownShape);
  test_register_op("OwnWithoutShapes", LIKE_IDENTITY);
  test_register_kernel("Own");
  test_register_kernel("OwnWithoutShapes");
}
