/* The part of loading a plug-in that belongs to a later layer. */
#ifndef OPYARD_REGISTRY_LIBRARY_H
#define OPYARD_REGISTRY_LIBRARY_H

#include "core/intern.h"
#include "core/status.h"
#include "tensorflow/c/experimental/stream_executor/stream_executor.h"

struct opyard_registry;

typedef void (*library_device_entry)(SE_PlatformRegistrationParams *params, TF_Status *status);

#define LIBRARY_CANNOT_LOAD "cannot load a plug-in: "

/* Opens a plug-in's file as dlopen does. After a failure, libopyard's error names all that the
 * file lacks, a kind to a line. It also refuses one that would call another library's C API. */
void *library_open(const char *path, TF_Status *status);

/* Adds the devices of a plug-in's SE_InitPlugin, unless they are there already. A failure leaves
 * nothing behind. One thread at a time. Each library links one definition. */
TF_Code library_add_devices(library_device_entry entry, TF_Status *status);

/* The same for the graph optimizer of its TF_InitGraph. The core has no graphs, and ignores it. */
TF_Code library_add_optimizer(void *entry, const char *path, TF_Status *status);

/* Between these two, a library that needs one of TensorFlow's gets this one instead. They may nest,
 * on one thread at a time. They do nothing in libopyard_core. */
void library_begin_aliases(void);
void library_end_aliases(void);

/* Takes the built-in kernels of one type of device out of the default registry and the private
 * ones, for good, because a plug-in has taken that type's name. */
void registry_withdraw_builtins(struct opyard_registry *default_registry, interned device_type);

/* Whether a plug-in has added devices of the type. Any thread may ask. */
bool library_has_device_type(const char *type);

#endif
