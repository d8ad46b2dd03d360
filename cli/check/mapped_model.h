/* A check reads no weights, so a large graph is mapped rather than read. The library does not do
 * that, because only a program can catch the SIGBUS of a file that is overwritten meanwhile. */
#ifndef OPYARD_CLI_CHECK_MAPPED_MODEL_H
#define OPYARD_CLI_CHECK_MAPPED_MODEL_H

#include "cli/cli.h"

/* NULL for anything but a large and sound graph, which cli_open_model then deals with. There can be
 * one at a time. */
opyard_model *mapped_model_open(const char *path, const char *tags);
/* After the model has been deleted. Fails if its file has changed, and does nothing without one. */
void mapped_model_close(void);

#endif
