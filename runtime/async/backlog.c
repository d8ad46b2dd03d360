#include "runtime/async/backlog.h"

#include <utlist.h>

#include "core/lock.h"
#include "core/mem.h"

typedef struct entry {
  const void *owner;
  executor *queue;
  uint64_t task_count; /* the executor's first so many */
  struct entry *next;
} entry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static entry *entries; /* of all backlogs */

void backlog_add(const void *owner, executor *queue) {
  uint64_t task_count = executor_submitted(queue);
  if (executor_survey(queue, task_count, &(uint64_t){0}) == EXECUTOR_DONE) return;
  mutex_lock(&lock);
  entry *found = entries;
  while (found && (found->owner != owner || found->queue != queue)) found = found->next;
  if (!found && (found = mem_alloc(sizeof *found))) {
    *found = (entry){owner, queue, .next = entries};
    entries = found;
  }
  if (found && found->task_count < task_count) found->task_count = task_count;
  mutex_unlock(&lock);
}

static bool is_working(const void *owner, uint64_t *changes) {
  for (const entry *each = entries; each; each = each->next)
    if (each->owner == owner &&
        executor_survey(each->queue, each->task_count, changes) == EXECUTOR_WORKING)
      return true;
  return false;
}

bool backlog_is_stuck(const void *owner) {
  uint64_t before = 0, after = 0;
  mutex_lock(&lock);
  bool is_stuck = !is_working(owner, &before) && !is_working(owner, &after) && before == after;
  mutex_unlock(&lock);
  return is_stuck;
}

void backlog_forget(const void *owner_or_queue) {
  entry *each, *next;
  mutex_lock(&lock);
  LL_FOREACH_SAFE(entries, each, next) {
    if (each->owner != owner_or_queue && each->queue != owner_or_queue) continue;
    LL_DELETE(entries, each);
    mem_free(each);
  }
  mutex_unlock(&lock);
}
