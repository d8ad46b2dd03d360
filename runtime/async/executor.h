/* An async executor: a queue of tasks, and the thread that runs them in order.
 * It does not run remote tasks itself. Each goes to a lane, an inner executor for one remote
 * worker, so that the workers run side by side. A NULL executor is the synchronous one, which has
 * no state. */
#ifndef OPYARD_RUNTIME_ASYNC_EXECUTOR_H
#define OPYARD_RUNTIME_ASYNC_EXECUTOR_H

#include "core/status.h"

typedef struct executor executor;
struct task;

/* The executor whose thread this is, if any. */
extern THREAD_LOCAL executor *executor_of_this_thread;

/* NULL if memory ran out. */
executor *executor_new(int in_flight_limit);
executor *executor_retain(executor *self);
/* The last reference waits for the queue to empty. */
void executor_release(executor *self);

/* Whether tasks can be submitted: starts the thread, and gives the executor's error if it has one.
 */
TF_Code executor_admit(executor *self, TF_Status *status);
/* After executor_admit. Takes over the task, and waits while too many are in flight. */
void executor_submit(executor *self, struct task *work);

/* Waits for the tasks submitted so far, and gives the executor's error. */
TF_Code executor_wait(executor *self, TF_Status *status);
void executor_clear_error(executor *self);

/* Comes before any wait for a task. In the child of a fork, the first call gives new threads to the
 * executors that had tasks left. Not sooner, since a child that goes on to exec must run nothing.
 */
void executor_resume_all(void);

/* The number of tasks submitted so far. */
uint64_t executor_submitted(executor *self);

typedef enum executor_state { EXECUTOR_DONE, EXECUTOR_BLOCKED, EXECUTOR_WORKING } executor_state;

/* How it stands with its first `count` tasks. For `changes`, see activity_is_blocked. */
executor_state executor_survey(executor *self, uint64_t count, uint64_t *changes);

/* A user's reference. Only deleting the one from TFE_NewExecutor waits for the queue. */
struct TFE_Executor {
  executor *queue; /* NULL if synchronous */
  bool is_original;
};

/* Takes over the reference. NULL if memory ran out. */
struct TFE_Executor *executor_wrap(executor *queue, bool is_original);

#endif
