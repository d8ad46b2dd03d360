#include "devices/remote/transport.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/fork.h"
#include "core/status.h"

static _Atomic(const transport *) loaded;
static atomic_uint loaded_in; /* a fork_generation */

bool transport_is_inherited(void) { return loaded && loaded_in != fork_generation; }

/* The module lies beside the shared library, which may have been reached through a link. A program
 * with the static library leaves the search to the loader. */
static void *open_module(void) {
  Dl_info info;
  char *library = dladdr((const void *)&loaded, &info) ? realpath(info.dli_fname, NULL) : NULL;
  text path = {0};
  if (library)
    text_format(&path, "%.*s/" OPYARD_GRPC_MODULE, (int)(strrchr(library, '/') - library), library);
  free(library);
  bool is_beside = !path.failed && access(text_string(&path), F_OK) == 0;
  void *module = dlopen(is_beside ? path.data : OPYARD_GRPC_MODULE, RTLD_LAZY | RTLD_LOCAL);
  text_destroy(&path);
  return module;
}

const transport *transport_get(TF_Status *status) {
  if (loaded) return loaded;
  void *module = open_module();
  const transport *found = module ? dlsym(module, "opyard_grpc_transport") : NULL;
  if (found) {
    loaded_in = fork_generation;
    loaded = found;
    return found;
  }
  status_format(status, TF_UNIMPLEMENTED,
                "remote devices need the module that opyard's build makes where it finds gRPC: %s",
                dlerror());
  return NULL;
}
