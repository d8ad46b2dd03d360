/* What TF_SessionOptions holds. */
#ifndef OPYARD_GRAPH_API_SESSION_OPTIONS_H
#define OPYARD_GRAPH_API_SESSION_OPTIONS_H

#include "runtime/eager/context.h"

struct TF_SessionOptions {
  TFE_ContextOptions *context;
  int64_t timeout_ms; /* for a run that has none of its own; none unless positive */
  text target;
};

#endif
