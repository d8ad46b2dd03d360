#include "ops/library.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/fork.h"
#include "core/lock.h"
#include "core/mem.h"

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

static bool find_symbols(void *library, const library_symbol *symbols, size_t count, void *table) {
  for (size_t i = 0; library && i < count; i++) {
    void *address = dlsym(library, symbols[i].name);
    if (!address) return false;
    memcpy((char *)table + symbols[i].offset, &address, sizeof address);
  }
  return library != NULL;
}

bool library_load_symbols(const char *file, const library_symbol *symbols, size_t count,
                          void *table) {
  return find_symbols(dlopen(file, RTLD_NOW | RTLD_LOCAL), symbols, count, table);
}

/* The shared library may have been reached through a link. A program with the static library
 * leaves the search to the loader. */
bool library_load_module(const char *file, const library_symbol *symbols, size_t count,
                         void *table) {
  Dl_info info;
  char *own = dladdr((const void *)&table_lock, &info) ? realpath(info.dli_fname, NULL) : NULL;
  text path = {0};
  if (own) text_format(&path, "%.*s/%s", (int)(strrchr(own, '/') - own), own, file);
  free(own);
  bool is_beside = !path.failed && access(text_string(&path), F_OK) == 0;
  void *module = dlopen(is_beside ? path.data : file, RTLD_LAZY | RTLD_LOCAL);
  text_destroy(&path);
  return find_symbols(module, symbols, count, table);
}

/* The symbols are found without our lock, because a plug-in's constructor can run an op while it
 * holds the loader's. */
TF_Code optional_library_open(optional_library *self, TF_Status *status) {
  if (self->is_open) return TF_OK;
  void **found = mem_zeroed(self->symbol_count, sizeof *found);
  if (!found) return status_no_memory(status);
  fork_defer(); /* a child would find the library half loaded */
  bool is_loaded = (self->is_module ? library_load_module : library_load_symbols)(
      self->file, self->symbols, self->symbol_count, found);
  fork_allow();
  mutex_lock(&table_lock);
  if (is_loaded && !self->is_open) {
    memcpy(self->table, found, self->symbol_count * sizeof *found);
    self->is_open = true;
  }
  mutex_unlock(&table_lock);
  mem_free(found);
  if (is_loaded) return TF_OK;
  return status_set(status, TF_NOT_FOUND,
                    "it needs a library that cannot be loaded (%s). On Debian, install %s",
                    dlerror(), self->package);
}

TF_Code optional_library_not_built(const char *package, TF_Status *status) {
  return status_set(status, TF_NOT_FOUND,
                    "it needs a library that opyard was built without. On Debian, install %s and "
                    "build again",
                    package);
}
