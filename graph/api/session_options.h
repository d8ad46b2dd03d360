/* What TF_SessionOptions holds. */
#ifndef OPYARD_GRAPH_API_SESSION_OPTIONS_H
#define OPYARD_GRAPH_API_SESSION_OPTIONS_H

#include "runtime/eager/context.h"

struct TF_SessionOptions {
  TFE_ContextOptions *context;
  text target;
};

#endif
