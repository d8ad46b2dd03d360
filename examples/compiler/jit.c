#include "jit.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdlib.h>

/* The IR has its vectors already, so a few passes do as well as "default<O3>", and sooner. */
#define PASSES "function(early-cse,simplifycfg,loop-mssa(loop-rotate,licm))"

struct jit {
  LLVMOrcLLJITRef loader;
  LLVMContextRef context;
  LLVMModuleRef module;
};

/* LLVM has two ways to report an error. */

static bool succeeds(LLVMErrorRef error, TF_Status *status) {
  if (!error) return true;
  char *message = LLVMGetErrorMessage(error);
  TF_SetStatus(status, TF_INTERNAL, message);
  LLVMDisposeErrorMessage(message);
  return false;
}

static bool succeeds_with(LLVMBool has_failed, char **message, TF_Status *status) {
  if (has_failed) TF_SetStatus(status, TF_INTERNAL, *message);
  LLVMDisposeMessage(*message);
  *message = NULL;
  return !has_failed;
}

jit *jit_new(TF_Status *status) {
  jit *self = calloc(1, sizeof *self);
  if (!self) {
    TF_SetStatus(status, TF_RESOURCE_EXHAUSTED, "out of memory");
    return NULL;
  }
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
  if (!succeeds(LLVMOrcCreateLLJIT(&self->loader, NULL), status)) {
    free(self);
    return NULL;
  }
  self->context = LLVMContextCreate();
  self->module = LLVMModuleCreateWithNameInContext("partition", self->context);
  LLVMSetTarget(self->module, LLVMOrcLLJITGetTripleString(self->loader));
  LLVMSetDataLayout(self->module, LLVMOrcLLJITGetDataLayoutStr(self->loader));
  return self;
}

static void drop_module(jit *self) {
  if (self->context) LLVMContextDispose(self->context); /* which owns the module */
  self->context = NULL;
  self->module = NULL;
}

void jit_delete(jit *self) {
  if (!self) return;
  drop_module(self);
  LLVMConsumeError(LLVMOrcDisposeLLJIT(self->loader));
  free(self);
}

LLVMModuleRef jit_module(const jit *self) { return self->module; }

static LLVMTargetMachineRef new_host_machine(const char *triple, TF_Status *status) {
  LLVMTargetRef target;
  char *message = NULL;
  if (!succeeds_with(LLVMGetTargetFromTriple(triple, &target, &message), &message, status))
    return NULL;
  char *processor = LLVMGetHostCPUName(), *features = LLVMGetHostCPUFeatures();
  LLVMTargetMachineRef machine =
      LLVMCreateTargetMachine(target, triple, processor, features, LLVMCodeGenLevelDefault,
                              LLVMRelocPIC, LLVMCodeModelDefault);
  LLVMDisposeMessage(processor);
  LLVMDisposeMessage(features);
  return machine;
}

static bool optimize(LLVMModuleRef module, LLVMTargetMachineRef machine, TF_Status *status) {
  char *message = NULL;
  if (!succeeds_with(LLVMVerifyModule(module, LLVMReturnStatusAction, &message), &message, status))
    return false;
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPasses(module, PASSES, machine, options);
  LLVMDisposePassBuilderOptions(options);
  return succeeds(error, status);
}

static bool assemble_and_load(jit *self, LLVMTargetMachineRef machine, TF_Status *status) {
  LLVMMemoryBufferRef object;
  char *message = NULL;
  LLVMBool has_failed =
      LLVMTargetMachineEmitToMemoryBuffer(machine, self->module, LLVMObjectFile, &message, &object);
  LLVMOrcJITDylibRef library = LLVMOrcLLJITGetMainJITDylib(self->loader);
  return succeeds_with(has_failed, &message, status) &&
         succeeds(LLVMOrcLLJITAddObjectFile(self->loader, library, object), status);
}

bool jit_compile(jit *self, TF_Status *status) {
  LLVMTargetMachineRef machine = new_host_machine(LLVMGetTarget(self->module), status);
  if (!machine) return false;
  bool is_loaded =
      optimize(self->module, machine, status) && assemble_and_load(self, machine, status);
  LLVMDisposeTargetMachine(machine);
  drop_module(self);
  return is_loaded;
}

jit_function jit_find(const jit *self, const char *name, TF_Status *status) {
  LLVMOrcExecutorAddress address;
  if (!succeeds(LLVMOrcLLJITLookup(self->loader, &address, name), status)) return NULL;
  return (jit_function)(uintptr_t)address;
}
