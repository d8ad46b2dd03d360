/* Optional libraries, which are opened when an op first needs one.
 *
 * So they cost a program that uses no such op nothing, and one build runs with or without them. A
 * family lists the functions that it calls, and gets a table of pointers to them:
 *
 *   #define PNG_FUNCTIONS(X, table) X(table, png_read_info) X(table, png_read_row)
 *   OPTIONAL_LIBRARY(png, PNG_FUNCTIONS, .file = "libpng16.so.16", .package = "libpng16-16");
 *
 *   static TF_Code require_png(const attr_set *attrs UNUSED, TF_Status *status) {
 *     return optional_library_open(&png_library, status);
 *   }
 *
 * With that function as a kernel's `require`, its code can call `png.png_read_row(...)`. Where the
 * library is absent, a check and a run both fail with a message that names the package. */
#ifndef OPYARD_OPS_LIBRARY_H
#define OPYARD_OPS_LIBRARY_H

#include <stdatomic.h>

#include "core/status.h"

typedef struct library_symbol {
  const char *name;
  size_t offset; /* of its pointer in a table */
} library_symbol;

/* Fills in the table, or leaves the reason in dlerror(). The library is never closed, because it
 * may have started threads. */
bool library_load_symbols(const char *file, const library_symbol *symbols, size_t count,
                          void *table);

/* The same for one of opyard's own modules, which is looked for beside libopyard first. */
bool library_load_module(const char *file, const library_symbol *symbols, size_t count,
                         void *table);

typedef struct optional_library {
  const char *file;    /* its soname */
  const char *package; /* Debian's */
  bool is_module;      /* it is opyard's own, and links what the package has */
  const library_symbol *symbols;
  size_t symbol_count;
  void *table; /* has one pointer for each symbol, and nothing else */
  atomic_bool is_open;
} optional_library;

/* After a success, any thread may read the table. TF_NOT_FOUND if the library cannot be opened;
 * the next call then tries again. */
TF_Code optional_library_open(optional_library *self, TF_Status *status);

/* The same failure, for a build that did not find the headers of `package`. */
TF_Code optional_library_not_built(const char *package, TF_Status *status);

/* Defines the static objects `name` and `name_library`. The last arguments are members of that. */
#define OPTIONAL_LIBRARY(name, FUNCTIONS, ...)                                        \
  static struct name##_functions { FUNCTIONS(LIBRARY_POINTER, name) } name;           \
  static const library_symbol name##_symbols[] = {FUNCTIONS(LIBRARY_SYMBOL, name)};   \
  static optional_library name##_library = {.symbols = name##_symbols,                \
                                            .symbol_count = COUNT_OF(name##_symbols), \
                                            .table = &(name),                         \
                                            __VA_ARGS__}
#define LIBRARY_POINTER(table, function) __typeof__(function) *(function);
#define LIBRARY_SYMBOL(table, function) {#function, offsetof(struct table##_functions, function)},

#endif
