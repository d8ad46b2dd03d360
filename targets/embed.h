/* Files of this folder as read-only data: they are found wherever the library is, however it was
 * linked, and cost nothing until they are read. */
#ifndef OPYARD_TARGETS_EMBED_H
#define OPYARD_TARGETS_EMBED_H

/* Declares SYMBOL_start and SYMBOL_end. `range` is "" for the whole file, or ", SKIP, COUNT". Each
 * has a section of its own, which a static link drops if nothing uses it. */
#define EMBED(symbol, file, range)                                         \
  __asm__(".pushsection .rodata." #symbol                                  \
          ",\"a\"\n"                                                       \
          ".globl " #symbol "_start, " #symbol                             \
          "_end\n"                                                         \
          ".hidden " #symbol "_start, " #symbol "_end\n" #symbol           \
          "_start:\n"                                                      \
          ".incbin \"" OPYARD_TARGETS_DIR "/" file "\"" range "\n" #symbol \
          "_end:\n"                                                        \
          ".popsection");                                                  \
  extern const char symbol##_start[], symbol##_end[]

#endif
