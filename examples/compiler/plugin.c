/* The delegate as a plug-in, for TF_LoadLibrary or for the command:
 *
 *   opyard run MODEL --plugin ./libllvm_delegate.so */
#include "delegate.h"

void TF_InitKernel(void) { llvm_delegate_new(NULL, NULL); }
