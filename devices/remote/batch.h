/* Tasks for a worker, and running many of them in one request. */
#ifndef OPYARD_DEVICES_REMOTE_BATCH_H
#define OPYARD_DEVICES_REMOTE_BATCH_H

#include "devices/remote/worker.h"
#include "runtime/eager/remote.h"

typedef enum order_kind { ORDER_OP, ORDER_FUNCTION, ORDER_COPY } order_kind;

/* A task's remote_work. Its outputs have their remote_values from the start. */
typedef struct order {
  remote_work base;
  order_kind kind;
  bool may_wait;   /* for an op elsewhere */
  worker *worker;  /* a reference */
  executor *queue; /* or NULL */
  device *where;
  int64_t op_id;
  attr_set attrs;
  char name[];
} order;

/* As remote_methods.run. */
int batch_run(task *first, shared_error **out_error);

#endif
