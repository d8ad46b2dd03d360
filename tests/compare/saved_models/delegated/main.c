/* run_on_delegate PLUGIN MODEL
 *
 * Runs a transformer on its examples with the delegate of examples/compiler. Fails unless the
 * outputs are TensorFlow's, each layer normalization is compiled whole, and opyard runs the
 * products and none of the arithmetic. Prints the largest error, and what the delegate took. */
#include <opyard/delegate.h>
#include <stdio.h>
#include <string.h>

#include "../runner.h"

/* Numbers of nodes or kernels. */
typedef struct tally {
  int all, means, roots, products;
} tally;

static TF_Status *status;

static void require_ok(void) {
  if (TF_GetCode(status) != TF_OK) example_fail("%s", TF_Message(status));
}

static void count_op(tally *self, const char *op) {
  self->all++;
  self->means += strcmp(op, "Mean") == 0;
  self->roots += strcmp(op, "Rsqrt") == 0;
  self->products += strstr(op, "MatMul") != NULL;
}

/* The op of a fused kernel names all its nodes' ops. */
static void note_kernel(void *arg, const char *name, const char *op, const char *device,
                        uint64_t nanoseconds) {
  (void)device, (void)nanoseconds;
  static const char *const taken[] = {"Add", "Sub", "Mean", "Rsqrt", "Square", "Erf"};
  for (size_t i = 0; i < sizeof taken / sizeof *taken; i++)
    if (strstr(op, taken[i])) example_fail("opyard ran %s itself, as %s", name, op);
  count_op(arg, op);
}

static tally check_partition(const opyard_partition *part) {
  if (part->failure) example_fail("%s was not compiled: %s", part->name, part->failure);
  tally own = {0};
  for (int i = 0; i < part->num_nodes; i++) count_op(&own, part->nodes[i]->op);
  if (own.products) example_fail("%s has a product", part->name);
  if (own.means != 2 * own.roots) example_fail("%s has a part of a normalization", part->name);
  return own;
}

int main(int argc, char **argv) {
  if (argc != 3) example_fail("usage: %s PLUGIN MODEL", argv[0]);
  const char *path = argv[2];
  status = TF_NewStatus();
  TF_DeleteLibraryHandle(TF_LoadLibrary(argv[1], status));
  require_ok();
  example sample;
  if (!example_read(path, 0, &sample)) example_fail("%s.examples holds no example 0", path);
  runner saved = runner_load_saved(path, &sample);
  example_clear(&sample);

  tally ran = {0};
  opyard_session_set_timing_handler(saved.session, note_kernel, &ran);
  double largest = 0;
  for (int number = 0; example_read(path, number, &sample); number++) {
    double error = runner_run(&saved, &sample);
    if (error > EXAMPLE_TOLERANCE) example_fail("%.1e in example %d is too far", error, number);
    if (error > largest) largest = error;
    example_clear(&sample);
  }

  opyard_partitions *list = opyard_session_delegated(saved.session, status);
  require_ok();
  size_t count = 0;
  int nodes = 0, normalizations = 0;
  for (; opyard_partitions_at(list, count); count++) {
    tally own = check_partition(opyard_partitions_at(list, count));
    nodes += own.all;
    normalizations += own.roots;
  }
  if (!normalizations || !ran.products) example_fail("no normalization or no product has run");
  printf("%.1e (%d nodes in %zu partitions, with %d normalizations)\n", largest, nodes, count,
         normalizations);
  opyard_partitions_delete(list);
  runner_close(&saved);
  TF_DeleteStatus(status);
  return 0;
}
