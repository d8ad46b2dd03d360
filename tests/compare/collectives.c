/* All-reduce between the CPUs of one context, with a thread for each member. */
#include <pthread.h>

#include "transcript.h"

enum { MOST_MEMBERS = 3 };

typedef struct member {
  const char *merge, *final;
  TF_DataType dtype;
  int size, group_size, group_key, instance_key;
  float timeout;
  bool first_version;
  TFE_CancellationManager *manager;
} member;

typedef struct call {
  TFE_Op *op;
  TF_Status *status;
  TFE_TensorHandle *result;
} call;

static TFE_Context *context;

static TFE_Op *member_op(const member *self, int index) {
  TFE_Op *op =
      new_op(context, self->first_version ? "CollectiveReduce" : "CollectiveReduceV2", NULL);
  double values[] = {index + 1, 7 - 3 * index, -4 * index, 9};
  give_input(op, new_handle(self->dtype, (shape){1, {self->size}}, values));
  const char *const names[] = {"group_size", "group_key", "instance_key"};
  const int keys[] = {self->group_size, self->group_key, self->instance_key};
  for (int i = 0; i < 3; i++) {
    if (self->first_version)
      TFE_OpSetAttrInt(op, names[i], keys[i]);
    else
      give_input(op, new_handle(TF_INT32, (shape){0}, &(double){keys[i]}));
  }
  if (self->first_version) TFE_OpSetAttrIntList(op, "subdiv_offsets", NULL, 0);
  TFE_OpSetAttrString(op, "merge_op", self->merge, strlen(self->merge));
  TFE_OpSetAttrString(op, "final_op", self->final, strlen(self->final));
  TFE_OpSetAttrFloat(op, "timeout_seconds", self->timeout);
  if (self->manager) TFE_OpSetCancellationManager(op, self->manager, status);
  char device[32];
  (void)snprintf(device, sizeof device, "/cpu:%d", index);
  TFE_OpSetDevice(op, device, status);
  return op;
}

static void *run_call(void *argument) {
  call *self = argument;
  int count = 1;
  TFE_Execute(self->op, &self->result, &count, self->status);
  return NULL;
}

static void reduce(const char *label, const member *members, int count) {
  call calls[MOST_MEMBERS];
  pthread_t threads[MOST_MEMBERS];
  for (int i = 0; i < count; i++)
    calls[i] = (call){member_op(&members[i], i), TF_NewStatus(), NULL};
  for (int i = 0; i < count; i++) pthread_create(&threads[i], NULL, run_call, &calls[i]);
  for (int i = 0; i < count; i++) {
    pthread_join(threads[i], NULL);
    say("%s, member %d: %s", label, i, code_name(TF_GetCode(calls[i].status)));
    if (TF_GetCode(calls[i].status) == TF_OK) print_handle("  result", calls[i].result);
    TFE_DeleteTensorHandle(calls[i].result);
    TFE_DeleteOp(calls[i].op);
    TF_DeleteStatus(calls[i].status);
  }
}

static void reduce_alike(const char *label, member each) {
  reduce(label, (member[]){each, each, each}, each.group_size);
}

/* TensorFlow's first failed collective disables all later ones, so each gets a new context. */
static void fail(const char *label, const member *members, int count) {
  context = new_context(new_options(MOST_MEMBERS, false));
  reduce(label, members, count);
  TFE_DeleteContext(context);
}

void transcript(void) {
  context = new_context(new_options(MOST_MEMBERS, false));
  const char *const merges[] = {"Add", "Mul", "Min", "Max"}, *const finals[] = {"Id", "Div"};
  const TF_DataType dtypes[] = {TF_FLOAT, TF_DOUBLE, TF_INT32, TF_INT64};
  for (int i = 0; i < 32; i++) {
    member each = {merges[i % 4],         finals[i / 4 % 2], dtypes[i / 8], 3, 2, 1, i,
                   .first_version = i % 3};
    char label[64];
    (void)snprintf(label, sizeof label, "%s then %s", each.merge, each.final);
    reduce_alike(label, each);
  }
  const member sum = {"Add", "Id", TF_FLOAT, 3, 2, 1, 100, .timeout = 0};
  reduce_alike("an instance", sum);
  reduce_alike("the same again", sum);
  reduce_alike("three", (member){"Add", "Id", TF_FLOAT, 4, 3, 2, 101, .timeout = 0});
  reduce_alike("alone", (member){"Mul", "Div", TF_FLOAT, 4, 1, 3, 102, .timeout = 0});
  reduce_alike("empty", (member){"Add", "Id", TF_FLOAT, 0, 2, 1, 103, .timeout = 0});
  TFE_DeleteContext(context);

  member odd = sum;
  odd.timeout = 0.05F;
  fail("a time-out", &odd, 1);
  odd = sum;
  odd.manager = TFE_NewCancellationManager();
  TFE_CancellationManagerStartCancel(odd.manager);
  fail("cancelled", &odd, 1);
  TFE_DeleteCancellationManager(odd.manager);
  odd = sum;
  odd.group_size = 0;
  fail("a group of none", &odd, 1);
  odd = sum;
  odd.merge = "Sub";
  fail("an unknown merge", &odd, 1);
  odd = sum;
  odd.size = 4;
  fail("shapes differ", (member[]){sum, odd}, 2);
}
