/* Machine code for this processor, from a module of LLVM's IR. A function that fails sets the
 * status, and gives NULL or false. */
#ifndef JIT_H
#define JIT_H

#include <llvm-c/Core.h>
#include <stdbool.h>
#include <tensorflow/c/c_api.h>

typedef struct jit jit;
typedef void (*jit_function)(void);

jit *jit_new(TF_Status *status);
/* Unloads the code. */
void jit_delete(jit *self);

/* The module to fill. It lasts until it is compiled. */
LLVMModuleRef jit_module(const jit *self);
bool jit_compile(jit *self, TF_Status *status);
jit_function jit_find(const jit *self, const char *name, TF_Status *status);

#endif
