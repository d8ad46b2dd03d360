/* Opening a vendor's library at run time. */
#ifndef OPYARD_DEVICES_GPU_SYMBOLS_H
#define OPYARD_DEVICES_GPU_SYMBOLS_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

typedef struct gpu_symbol {
  const char *name;
  size_t offset; /* of its pointer in a table */
} gpu_symbol;

/* Fills in the table, or leaves the reason in dlerror(). The library is never closed, because
 * drivers start threads. */
static inline bool gpu_load_symbols(const char *file, const gpu_symbol *symbols, size_t count,
                                    void *table) {
  void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  for (size_t i = 0; library && i < count; i++) {
    void *function = dlsym(library, symbols[i].name);
    if (!function) return false;
    memcpy((char *)table + symbols[i].offset, &function, sizeof function);
  }
  return library != NULL;
}

enum { GPU_ABSENCE_SIZE = 512 };

/* Writes what a driver's `missing_library` says of its BLAS. */
static inline void gpu_describe_absence(char out[GPU_ABSENCE_SIZE], const char *library,
                                        const char *reason) {
  (void)snprintf(out, GPU_ABSENCE_SIZE,
                 "%s is missing, so matrix products and convolutions use a slower kernel (%.400s)",
                 library, reason ? reason : "it cannot be loaded");
}

#endif
