/* The program that is linked with libtensorflow: it answers the calls on its standard input.
 * TensorFlow aborts on some, so a child does the work and is replaced when it dies. */
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <tensorflow/c/c_api.h>
#include <unistd.h>

#include "transfer.h"

enum { SECONDS_PER_CALL = 60 };

static _Noreturn void serve(FILE *answers) {
  for (call request; read_call(stdin, &request); scratch_release()) {
    request.threads = 0; /* its pool is made once per process */
    alarm(SECONDS_PER_CALL);
    outcome result = evaluate(&request);
    alarm(0);
    write_outcome(answers, &result);
  }
  _exit(0);
}

int main(void) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  FILE *answers = fdopen(dup(STDOUT_FILENO), "w");
  if (!answers || !freopen("/dev/null", "w", stdout) || !freopen("/dev/null", "w", stderr))
    fail("cannot silence TensorFlow");
  TF_DeleteBuffer(TF_GetAllOpList()); /* so that each child need not parse the definitions */
  for (;;) {
    int status = 0;
    pid_t child = fork();
    if (child == 0) serve(answers);
    if (child < 0 || waitpid(child, &status, 0) != child) fail("cannot run a child process");
    if (WIFEXITED(status) && WEXITSTATUS(status) == 0) return 0;
    outcome result = {.code = TF_ABORTED, .crashed = true};
    snprintf(result.message, sizeof result.message, "%s",
             WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "Gave an unreadable result");
    write_outcome(answers, &result);
  }
}
