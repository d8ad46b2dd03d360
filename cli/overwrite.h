/* Keeping an output from replacing a file that the user still needs.
 *
 * Two rules do that. An output is never one of the command's inputs, whatever the spelling or link.
 * And it replaces only a file of its own kind, since a glob can make an output of a file that was
 * meant as an input, as in `opyard check --dot *.pbtxt`. A command names its outputs and then its
 * inputs, before it writes anything. Each of these functions fails where a rule is broken. */
#ifndef OPYARD_CLI_OVERWRITE_H
#define OPYARD_CLI_OVERWRITE_H

#include "cli/cli.h"

typedef enum cli_output_kind { CLI_PICTURE, CLI_TARGET, CLI_ARRAY } cli_output_kind;

/* All take "-", and do nothing for NULL. `path` must last. */
void cli_declare_output(const char *path, cli_output_kind kind);
void cli_protect_input(const char *path);
/* With the variables and assets of a SavedModel. */
void cli_protect_model(const char *path);

#endif
