/* A session is a context of its own, and a program for each set of feeds, fetches and targets. */
#ifndef OPYARD_GRAPH_API_SESSION_H
#define OPYARD_GRAPH_API_SESSION_H

#include "graph/api/snapshot.h"

struct TF_Session {
  TF_Graph *graph;
  TFE_Context *context;
  pthread_mutex_t lock; /* for what follows */
  run_options options;  /* closing the session cancels their manager */
  snapshot *current;
};

/* A snapshot of the graph as it is now, which the session's runs do not use. It has the variables
 * where they have them, and takes none for changing. */
TF_Code session_snapshot_for_plan(TF_Session *self, snapshot **out, TF_Status *status);

#endif
