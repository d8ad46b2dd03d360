/* Files that ops name by strings. */
#ifndef OPYARD_OPS_STRING_FILES_H
#define OPYARD_OPS_STRING_FILES_H

#include "ops/string/strings.h"

/* Appends the local path that a name stands for: itself, or what follows "file://". A name with
 * another scheme, such as "gs://", is TF_UNIMPLEMENTED. */
TF_Code files_path_of(TF_StringView name, text *out, TF_Status *status);

/* Appends the contents of the file that has this name. */
TF_Code files_read(TF_StringView name, text *out, TF_Status *status);

/* Writes to a file where it is, without replacing it. `mode` is fopen's. */
TF_Code files_write_in_place(const char *path, const char *mode, TF_StringView bytes,
                             TF_Status *status);

#endif
