/* Whole-graph placement on GPUs and CPUs. tests/compare/models.py holds it to a real session's. */
#include "core/text.h"
#include "tests/support/graphs.h"

#define FLOATS TYPE("T", FLOAT)
#define NEG(name, rest) NODE(name, "Neg", FLOATS rest)
/* Only the CPU has a kernel for it. */
#define PRINT(name, rest) NODE(name, "AsString", FLOATS rest)
#define VARIABLE(name, rest) \
  NODE(name, "VarHandleOp", rest TYPE("dtype", FLOAT) ATTR("shape", "shape {}"))
#define READ TYPE("dtype", FLOAT)
#define START FEED("x", FLOAT) NEG("a", IN("x"))
#define NEGATE(name, rest) \
  FUNCTION(name, FLOAT, FLOAT, "neg:y:0", INNER("neg", "Neg", IN("x") FLOATS rest))

static const struct row {
  const char *name, *model;
  const char *devices; /* of each node */
  const char *copies;  /* "producer>reader" */
  const char *warning; /* the first about placement */
} rows[] = {
    {"the GPU is preferred", START, "GPU:0 GPU:0", "", NULL},
    {"a tensor is copied once for all readers", START PRINT("p", IN("a")) PRINT("q", IN("a")),
     "GPU:0 GPU:0 CPU:0 CPU:0", "a>p", NULL},
    {"a control input copies nothing", START NODE("n", "NoOp", IN("^a") ON("/cpu:0")),
     "GPU:0 GPU:0 CPU:0", "", NULL},
    {"requests", START NEG("b", IN("a") ON("/cpu:0")) NEG("c", IN("b") ON("/device:GPU:1")),
     "GPU:0 GPU:0 CPU:0 GPU:1", "a>b b>c", NULL},
    {"another task", START NEG("b", IN("a") ON("/job:worker/task:1")),
     "GPU:0 GPU:0 /job:worker/replica:0/task:1/device:GPU:0", "a>b", NULL},
    {"a node without inputs follows its readers", FEED("x", FLOAT) PRINT("p", IN("x")),
     "CPU:0 CPU:0", "", NULL},
    {"unless they are apart", START PRINT("p", IN("x")), "GPU:0 GPU:0 CPU:0", "x>p", NULL},
    {"a shape is read where the tensor is",
     NODE("s", "Shape", IN("a") FLOATS) NEG("a", IN("x") ON("/cpu:0")) FEED("x", FLOAT),
     "CPU:0 CPU:0 CPU:0", "", NULL},
    {"host memory needs no copy to the CPU",
     START NODE("s", "Shape", IN("a") FLOATS) NODE("p", "AsString", IN("s") TYPE("T", INT32)),
     "GPU:0 GPU:0 GPU:0 CPU:0", "", NULL},
    {"but one to the GPU",
     START NODE("s", "Shape", IN("a") FLOATS)
         NODE("c", "Cast", IN("s") TYPE("SrcT", INT32) TYPE("DstT", FLOAT)),
     "GPU:0 GPU:0 GPU:0 GPU:0", "s>c", NULL},

    {"colocation with a node that has no GPU kernel", START PRINT("p", IN("a") WITH("a")),
     "CPU:0 CPU:0 CPU:0", "", NULL},
    {"colocation merges partial requests",
     START NEG("b", IN("a") ON("/device:GPU:1")) NEG("c", IN("b") ON("/job:localhost") WITH("b")),
     "GPU:0 GPU:0 GPU:1 GPU:1", "a>b", NULL},
    {"colocation that no device allows",
     START PRINT("p", IN("a"))
         NODE("only", "NcclBroadcast", IN("a") FLOATS ATTR("shape", "shape {}") WITH("p")),
     "GPU:0 GPU:0 CPU:0 GPU:0", "a>p", "no device can run both"},
    {"a group named after no node",
     START NEG("b", IN("a") WITH("gone")) PRINT("p", IN("b") WITH("gone")),
     "GPU:0 GPU:0 CPU:0 CPU:0", "a>b", NULL},
    {"a resource takes its readers along",
     VARIABLE("v", ON("/cpu:0")) NODE("r", "ReadVariableOp", IN("v") READ ON("/gpu:0"))
         NEG("a", IN("r")),
     "CPU:0 CPU:0 GPU:0", "r>a", NULL},
    {"and so does a reference",
     NODE("v", "VariableV2", READ ATTR("shape", "shape {}") ON("/cpu:0"))
         START NODE("set", "Assign", IN("v") IN("a") FLOATS),
     "CPU:0 GPU:0 GPU:0 CPU:0", "a>set", NULL},

    {"a request without a kernel", START PRINT("p", IN("a") ON("/gpu:0")), "GPU:0 GPU:0 CPU:0",
     "a>p", "has no kernel for it"},
    {"a request for another type", NODE("n", "NoOp", ON("/device:NPU:0")), "GPU:0", "",
     "no such device"},
    {"colocated nodes that ask for different devices",
     NODE("m", "NoOp", ON("/cpu:0")) NODE("n", "NoOp", ON("/gpu:0") WITH("m")), "CPU:0 CPU:0", "",
     "ties it to a node"},
    {"an unknown op is nowhere", NODE("x", "Novel", "") NEG("a", IN("x") WITH("x")), "- GPU:0", "",
     NULL},

    {"copies see through a call",
     START NODE("call", "f", IN("a")) PRINT("p", IN("call")) LIBRARY(NEGATE("f", ON("/cpu:0"))),
     "GPU:0 GPU:0 GPU:0 CPU:0 CPU:0", "a>neg", NULL},
    {"a body inherits its call's request",
     START NODE("call", "PartitionedCall", IN("a") CALL("f", "DT_FLOAT", "DT_FLOAT") ON("/gpu:1"))
         LIBRARY(NEGATE("f", "")),
     "GPU:0 GPU:0 GPU:1 GPU:1", "a>neg", NULL},
    {"each inlined call has copies of its own",
     START NEG("b", IN("x") ON("/cpu:0")) NODE("one", "f", IN("a")) NODE("two", "f", IN("b"))
         LIBRARY(NEGATE("f", "")),
     "GPU:0 GPU:0 CPU:0 GPU:0 GPU:0 GPU:0", "x>b b>neg", NULL},
    {"a second call of a body brings its argument to the first's",
     START NEG("b", IN("x") ON("/cpu:0")) NODE("one", "f", IN("a")) NODE("two", "f", IN("b"))
         LIBRARY(FUNCTION("f", FLOAT, FLOAT, "neg:y:0",
                          INNER("neg", "Neg", IN("x") FLOATS) ATTR("_noinline", "b: true"))),
     "GPU:0 GPU:0 CPU:0 GPU:0 GPU:0 GPU:0", "x>b b>two", NULL},
    {"a loop brings its result back",
     START NODE("loop", "While", IN("a") TYPES("T", "DT_FLOAT") FUNC("cond", "g") FUNC("body", "f"))
         LIBRARY(NEGATE("f", ON("/cpu:0")) FUNCTION("g", FLOAT, FLOAT, "x", "")),
     "GPU:0 GPU:0 GPU:0 CPU:0", "neg>loop a>neg", NULL},
    {"a function reads a resource where it is",
     VARIABLE("v", ON("/gpu:1")) NODE("call", "f", IN("v"))
         LIBRARY(FUNCTION("f", RESOURCE, FLOAT, "r:value:0",
                          INNER("r", "ReadVariableOp", IN("x") READ ON("/cpu:0")))),
     "GPU:1 GPU:0 GPU:1", "", NULL},
};

static const char *short_name(const char *device) {
  static const char local[] = "/job:localhost/replica:0/task:0/device:";
  if (!device) return "-";
  return strncmp(device, local, strlen(local)) == 0 ? device + strlen(local) : device;
}

static void test_row(void **state) {
  const struct row *row = *state;
  opyard_report *report = test_check(row->model, "GPU");
  text devices = {0}, copies = {0};
  size_t placed = 0;
  const opyard_report_node *node;
  for (size_t i = 0; (node = opyard_report_node_at(report, i)); i++) {
    text_format(&devices, "%s%s", i ? " " : "", short_name(node->device));
    placed += node->device != NULL;
  }
  const opyard_report_partition *partition;
  for (size_t i = 0; (partition = opyard_report_partition_at(report, i)); i++)
    placed -= partition->node_count;
  const opyard_report_copy *copy;
  for (size_t i = 0; (copy = opyard_report_copy_at(report, i)); i++)
    text_format(&copies, "%s%s>%s", i ? " " : "",
                opyard_report_node_at(report, copy->producer)->name,
                opyard_report_node_at(report, copy->reader)->name);
  const opyard_report_finding *finding;
  for (size_t i = 0; (finding = opyard_report_finding_at(report, i)); i++)
    if (finding->kind == OPYARD_FINDING_PLACEMENT) break;

  assert_string_equal(text_string(&devices), row->devices);
  assert_string_equal(text_string(&copies), row->copies);
  assert_int_equal(placed, 0);
  assert_int_equal(finding != NULL, row->warning != NULL);
  if (finding && row->warning) assert_non_null(strstr(finding->problem, row->warning));
  text_destroy(&devices);
  text_destroy(&copies);
  opyard_report_delete(report);
}

int main(void) { return test_run_rows(rows, test_row); }
