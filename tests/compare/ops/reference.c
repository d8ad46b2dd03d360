#include "reference.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "transfer.h"

static pid_t server;
static FILE *requests, *answers;
static recorded_case *being_recorded;
static const recorded_case *being_replayed;

void reference_start(char *server_path) {
  int to[2], from[2];
  if (pipe2(to, O_CLOEXEC) != 0 || pipe2(from, O_CLOEXEC) != 0) fail("cannot make a pipe");
  fcntl(to[0], F_SETPIPE_SZ, 1 << 20); /* only for speed */
  fcntl(from[0], F_SETPIPE_SZ, 1 << 20);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, to[0], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, from[1], STDOUT_FILENO);
  char *arguments[] = {server_path, NULL};
  if (posix_spawn(&server, server_path, &actions, NULL, arguments, environ) != 0) {
    fail("cannot start %s", server_path);
  }
  posix_spawn_file_actions_destroy(&actions);
  close(to[0]);
  close(from[1]);
  requests = fdopen(to[1], "w");
  answers = fdopen(from[0], "r");
  if (!requests || !answers) fail("cannot open a pipe");
}

void reference_record(recorded_case *recorded) { being_recorded = recorded; }

void reference_replay(const recorded_case *recorded) { being_replayed = recorded; }

bool reference_is_recording(void) { return being_recorded != NULL; }

outcome reference_evaluate(const call *request) {
  if (being_replayed) {
    const outcome *known = recording_find(being_replayed, request);
    return known ? *known : (outcome){TF_UNKNOWN, .message = "This call was not recorded"};
  }
  if (!server) return evaluate_on(CPU_DEVICE, request);
  write_call(requests, request);
  outcome result = read_outcome(answers);
  if (being_recorded) recording_note(being_recorded, request, &result);
  return result;
}

void reference_stop(void) {
  fclose(requests);
  fclose(answers);
  waitpid(server, NULL, 0);
}
