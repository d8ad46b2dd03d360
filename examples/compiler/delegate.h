/* A compiler on LLVM, as a delegate. It takes elementwise ops on floats, and reductions over the
 * last axis. So a whole layer normalization becomes one function.
 *
 *   delegate.c    the two callbacks: which nodes it takes, and compiling a partition
 *   nest.c        divides a partition into loop nests, one for each output
 *   codegen.c     writes a nest's loops in LLVM's IR
 *   operations.c  writes the arithmetic of each op
 *   jit.c         turns IR into machine code
 *   kernel.c      runs that code on opyard's tensors */
#ifndef DELEGATE_H
#define DELEGATE_H

#include <opyard/delegate.h>

/* Adds the delegate "llvm", as opyard_delegate_new does. */
opyard_delegate *llvm_delegate_new(opyard_registry *registry, TF_Status *status);

#endif
