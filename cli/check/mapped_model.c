#include "cli/check/mapped_model.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LEAST_MAPPED = 8 << 20 };

static int file = -1;
static struct stat opened;
static void *bytes = MAP_FAILED;
static struct sigaction earlier_action;

static _Noreturn void fail_for_change(int signal_number) {
  static const char message[] = "opyard: the model's file changed while it was being checked\n";
  (void)signal_number;
  (void)!write(STDERR_FILENO, message, sizeof message - 1);
  _exit(CLI_ERROR);
}

opyard_model *mapped_model_open(const char *path, const char *tags) {
  if (strcmp(path, "-") == 0 || stat(path, &opened) != 0 || !S_ISREG(opened.st_mode) ||
      opened.st_size < LEAST_MAPPED || (file = open(path, O_RDONLY | O_CLOEXEC)) < 0)
    return NULL;
  sigaction(SIGBUS, &(struct sigaction){.sa_handler = fail_for_change}, &earlier_action);
  size_t size = (size_t)opened.st_size;
  bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
  opyard_model *model =
      bytes == MAP_FAILED ? NULL : opyard_model_from_bytes(bytes, size, tags, cli_status());
  /* A SavedModel must know its folder. */
  if (model && strcmp(opyard_model_format(model), "SavedModel") != 0) return model;
  opyard_model_delete(model);
  mapped_model_close();
  return NULL;
}

void mapped_model_close(void) {
  if (file < 0) return;
  struct stat now;
  if (fstat(file, &now) != 0 || now.st_size != opened.st_size ||
      memcmp(&now.st_mtim, &opened.st_mtim, sizeof now.st_mtim) != 0)
    fail_for_change(0);
  if (bytes != MAP_FAILED) munmap(bytes, (size_t)opened.st_size);
  sigaction(SIGBUS, &earlier_action, NULL);
  close(file);
  file = -1;
}
