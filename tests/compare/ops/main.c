/* Runs seeded calls on opyard, and on libtensorflow in another process. The script `run` beside
 * this file starts it, and explains the options.
 *
 * `compare_ops --gpu [OPTION...] [OP...]` needs neither: it holds the first GPU that OPYARD_GPU
 * selects against opyard's CPU. Nor does `compare_ops --sweep [--gpu] [OPTION...] [OP...]`: see
 * sweeps.h. `compare_ops --coverage FOLDER` runs nothing: see coverage.h. */
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "coverage.h"
#include "judge.h"
#include "reference.h"
#include "registry_checks.h"
#include "sweeps.h"

static struct {
  long seed, cases, shown, elements;
  bool verbose, gpu, sweeps;
  char **patterns;
  int pattern_count;
} options = {.seed = 1, .cases = 20, .shown = 3, .elements = 24};

static struct { long executed, succeeded, inferred, pairs, failed; } totals;

static char case_name[100];
static subject_types op_types; /* of the subject that is being run */
static const call *running;    /* on opyard */

/* Whether a pattern, OP[:TYPE[:NUMBER]], is the start of `name` or has `name` as its start. */
static bool is_chosen(const char *name) {
  for (int i = 0; i < options.pattern_count; i++) {
    const char *a = name, *b = options.patterns[i];
    while (*a && *a == *b) a++, b++;
    if ((!*a && (!*b || *b == ':')) || (!*b && *a == ':')) return true;
  }
  return options.pattern_count == 0;
}

static void report_crash(int signal_number) {
  printf("FAILED --seed %ld %s: %s crashed\n", options.seed, case_name,
         running ? "opyard" : "the test");
  if (running) print_call(running, options.elements);
  fflush(stdout);
  raise(signal_number);
}

/* A sanitizer keeps the signals that it handles, and aborts after its report. */
static void report_crashes(void) {
  static const int signals[] = {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  for (int i = 0; i < COUNT(signals); i++) {
    struct sigaction old, action = {.sa_handler = report_crash, .sa_flags = SA_RESETHAND};
    sigaction(signals[i], NULL, &old);
    if (old.sa_handler == SIG_DFL) sigaction(signals[i], &action, NULL);
  }
}

static void print_trial(const trial *t, mismatch found) {
  printf("%s --seed %ld %s: %s", found.what ? "FAILED" : "passed", options.seed, case_name,
         found.what ? found.what : "as expected");
  if (found.what && found.element >= 0) {
    printf(" at element %" PRId64 " of output %d: ", found.element, found.output);
    print_element(&t->ours.outputs[found.output], found.element);
    printf(" instead of ");
    print_element(&t->theirs.outputs[found.output], found.element);
  }
  putchar('\n');
  print_call(t->call, options.elements);
  for (int i = 0; found.what && found.element >= options.elements && i < t->call->input_count;
       i++) {
    if (!shape_equals(t->call->inputs[i].shape, t->ours.outputs[found.output].shape)) continue;
    printf("    that element of input %d: ", i);
    print_element(&t->call->inputs[i], found.element);
    putchar('\n');
  }
  print_outcome(options.gpu ? "CPU" : "TensorFlow", &t->theirs, options.elements);
  print_outcome(options.gpu ? "GPU" : "opyard", &t->ours, options.elements);
}

/* Whether opyard has no kernel for a call that is outside what it promises. */
static bool is_beyond_scope(const trial *t) {
  if (t->ours.code != TF_NOT_FOUND && t->ours.code != TF_UNIMPLEMENTED) return false;
  const attr *target = call_attr(t->call, "DstT");
  if (target && !types[target->number].standard) return true;
  return !((op_types.main | op_types.on_cpu) & TYPE(t->draft->dtype)) &&
         t->subject->accuracy != MOVED;
}

/* A GPU holds no strings, and lacks kernels for some of the types that are only computed with. */
static bool is_known_gpu_difference(const trial *t) {
  bool has_strings = false;
  for (int i = 0; i < t->call->input_count; i++)
    has_strings |= t->call->inputs[i].dtype == TF_STRING;
  const attr *target = call_attr(t->call, "DstT");
  bool is_unusual = has_strings || (target && !types[target->number].standard);
  return is_unusual && t->ours.code == TF_INVALID_ARGUMENT;
}

static void run_trial(trial *t, long *failures) {
  running = t->call;
  t->is_on_gpu = options.gpu;
  t->ours = evaluate_on(options.gpu ? GPU_DEVICE : NULL, t->call);
  running = NULL;
  if (!options.gpu && is_beyond_scope(t)) return;
  t->theirs = reference_evaluate(t->call);
  mismatch found = judge(t, t->call, &t->ours, &t->theirs);
  if (found.what && !t->ours.changed_input &&
      (options.gpu ? is_known_gpu_difference(t) : is_known_difference(t)))
    found.what = NULL;
  if (!found.what && claims_too_much(t))
    found = (mismatch){"the inferred shape is not the result's", 0, -1};
  if ((found.what && ++*failures <= options.shown) || options.verbose) print_trial(t, found);
  *(t->execution ? &totals.inferred : &totals.executed) += 1;
}

static draft draft_case(const subject *op, TF_DataType dtype, int number) {
  static const size_class sizes[20] = {SMALL, LEAST,  EMPTY, MEDIUM,    HIGH_RANK, SMALL, MEDIUM,
                                       SMALL, MEDIUM, LARGE, HIGH_RANK, MEDIUM,    EMPTY, MEDIUM,
                                       SMALL, SMALL,  SMALL, SMALL,     SMALL,     EMPTY};
  enum { FIRST_SPOILED = 14 };
  random_seed((uint64_t)options.seed);
  for (const char *letter = case_name; *letter; letter++) random_seed(random_bits() + *letter);
  draft d = {.dtype = dtype, .number = number, .size = sizes[number % COUNT(sizes)]};
  snprintf(d.call.op, sizeof d.call.op, "%s", op->op);
  d.call.threads = chance(60) ? 0 : pick(1, THREAD_LIMIT - 1);
  d.call.gives_inputs = chance(50);
  d.will_be_spoiled = number % COUNT(sizes) >= FIRST_SPOILED;
  op->draft(&d);
  if (d.will_be_spoiled) spoil(&d);
  if (options.gpu && op->accuracy != MOVED) drop_denormals(&d);
  return d;
}

/* Returns whether opyard ran the call. */
static bool run_case(const subject *op, TF_DataType dtype, int number, bool infers,
                     long *failures) {
  draft d = draft_case(op, dtype, number);
  trial execution = {.subject = op, .draft = &d, .call = &d.call};
  run_trial(&execution, failures);
  for (int partly = 0; partly < 2 && infers; partly++) {
    call question = shape_question(&d, partly);
    run_trial(&(trial){.subject = op, .draft = &d, .call = &question, .execution = &execution},
              failures);
  }
  scratch_release();
  return execution.ours.code == TF_OK;
}

/* Where opyard has no kernel, one call shows whether TensorFlow has none either. */
static void run_type(const subject *op, TF_DataType dtype, long *failures) {
  bool has_kernel = op_types.on_cpu & TYPE(dtype), is_main = op_types.main & TYPE(dtype);
  if (options.gpu && !(op_types.on_gpu & TYPE(dtype))) return;
  long count = !has_kernel ? 1 : is_main ? options.cases * op->weight : options.cases / 2;
  long run = 0, succeeded = 0;
  for (int number = 0; number < count; number++) {
    snprintf(case_name, sizeof case_name, "%s:%s:%d", op->op, types[dtype].name, number);
    if (!is_chosen(case_name)) continue;
    succeeded += run_case(op, dtype, number, has_kernel && is_main && !options.gpu, failures);
    run++;
  }
  totals.succeeded += succeeded;
  totals.pairs += succeeded > 0;
  bool must_succeed = has_kernel && !op->never_succeeds && !(options.gpu && dtype == TF_STRING);
  if (must_succeed && run == count && count >= 4 && succeeded == 0) {
    printf("FAILED %s:%s: a kernel is registered, but no call succeeded\n", op->op,
           types[dtype].name);
    ++*failures;
  }
}

static void sweep_type(const subject *op, TF_DataType dtype, long *failures) {
  uint64_t with_kernels = options.gpu ? op_types.on_gpu : op_types.on_cpu;
  if (types[dtype].kind != REAL || !(with_kernels & TYPE(dtype))) return;
  const char *device = options.gpu ? GPU_DEVICE : NULL;
  for (int number = 0; number < options.cases * op->weight && *failures < options.shown; number++) {
    snprintf(case_name, sizeof case_name, "%s:%s:%d", op->op, types[dtype].name, number);
    if (!is_chosen(case_name)) continue;
    draft d = draft_case(op, dtype, number);
    if (!d.will_be_spoiled) *failures += sweep_non_finite(device, op, &d, case_name);
    totals.executed += !d.will_be_spoiled;
    scratch_release();
  }
  snprintf(case_name, sizeof case_name, "%s:%s", op->op, types[dtype].name);
  if (is_chosen(case_name)) *failures += sweep_drift(device, op, dtype);
}

static void run_subject(const subject *op) {
  if (!is_chosen(op->op)) return;
  long failures = 0;
  if (!has_kernels(op->op)) {
    printf("FAILED %s: opyard has no kernel for it\n", op->op);
    totals.failed++;
    return;
  }
  op_types = subject_types_of(op);
  for (TF_DataType dtype = TF_FLOAT; dtype <= TF_UINT4; dtype++) {
    if (op_types.drafted & TYPE(dtype))
      (options.sweeps ? sweep_type : run_type)(op, dtype, &failures);
  }
  if (failures > 0) printf("FAILED %s: %ld in all\n\n", op->op, failures);
  fflush(stdout);
  totals.failed += failures;
}

/* Returns the path of the server, which comes before the patterns unless there is none. */
static char *parse_options(int argc, char **argv) {
  static const struct option known[] = {
      {"seed", required_argument, NULL, 's'}, {"cases", required_argument, NULL, 'c'},
      {"show", required_argument, NULL, 'n'}, {"elements", required_argument, NULL, 'e'},
      {"verbose", no_argument, NULL, 'v'},    {"gpu", no_argument, NULL, 'g'},
      {"sweep", no_argument, NULL, 'w'},      {0}};
  for (int letter; (letter = getopt_long(argc, argv, "", known, NULL)) != -1;) {
    switch (letter) {
      case 's': options.seed = strtol(optarg, NULL, 10); break;
      case 'c': options.cases = strtol(optarg, NULL, 10); break;
      case 'n': options.shown = strtol(optarg, NULL, 10); break;
      case 'e': options.elements = strtol(optarg, NULL, 10); break;
      case 'v': options.verbose = true; break;
      case 'g': options.gpu = true; break;
      case 'w': options.sweeps = true; break;
      default: fail("usage: see the top of tests/compare/ops/run");
    }
  }
  bool needs_server = !options.gpu && !options.sweeps;
  if (needs_server && optind == argc) fail("usage: see the top of tests/compare/ops/run");
  char *server = needs_server ? argv[optind++] : NULL;
  options.patterns = argv + optind;
  options.pattern_count = argc - optind;
  return server;
}

int main(int argc, char **argv) {
  if (argc == 3 && strcmp(argv[1], "--coverage") == 0) return count_uncompared_ops(argv[2]) > 0;
  char *server = parse_options(argc, argv);
  if (server) reference_start(server);
  report_crashes();
  if (server)
    totals.failed += compare_definitions(is_chosen) + compare_missing_attributes(is_chosen);
  for (const subject_table *table = subject_tables(); table; table = table->next) {
    for (int i = 0; i < table->count; i++) run_subject(&table->rows[i]);
  }
  if (server) reference_stop();
  strcpy(case_name, "after the last case");
  if (totals.executed == 0) fail("no case was run");
  if (options.sweeps) {
    printf("Seed %ld: swept %ld calls; %ld failed.\n", options.seed, totals.executed,
           totals.failed);
    return totals.failed > 0;
  }
  print_known_differences();
  printf(
      "Seed %ld: %ld calls (%ld valid, on %ld pairs of op and type) and %ld shape inferences; "
      "%ld failed.\n",
      options.seed, totals.executed, totals.succeeded, totals.pairs, totals.inferred,
      totals.failed);
  return totals.failed > 0;
}
