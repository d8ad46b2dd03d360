#include "devices/remote/transport.h"

#include <dlfcn.h>
#include <stdatomic.h>

#include "core/fork.h"
#include "ops/library.h"

static _Atomic(const transport *) loaded;
static atomic_uint loaded_in; /* a fork_generation */

bool transport_is_inherited(void) { return loaded && loaded_in != fork_generation; }

const transport *transport_get(TF_Status *status) {
  if (loaded) return loaded;
  const transport *found;
  if (library_load_module(OPYARD_GRPC_MODULE, &(library_symbol){"opyard_grpc_transport", 0}, 1,
                          (void *)&found)) {
    loaded_in = fork_generation;
    loaded = found;
    return found;
  }
  status_format(status, TF_UNIMPLEMENTED,
                "remote devices need the module that opyard's build makes where it finds gRPC: %s",
                dlerror());
  return NULL;
}
