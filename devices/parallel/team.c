#include "devices/parallel/team.h"

#include <stdatomic.h>

#include "core/fork.h"
#include "core/lock.h"
#include "core/mem.h"
#include "core/thread.h"

typedef struct member {
  team *team;
  int index;
  pthread_t thread;
} member;

struct team {
  pthread_mutex_t turn; /* held for a whole job; refuses a thread that has it already */
  pthread_mutex_t lock;
  condition changed;
  _Atomic uint64_t jobs_started, shares_done;
  team_share share; /* NULL tells the threads to end */
  void *job;
  int size, thread_count;
  unsigned generation; /* of the process that has those threads; see core/fork.h */
  member members[];
};

static THREAD_LOCAL team *team_of_this_thread;

static void wait_for(team *self, const _Atomic uint64_t *counter, uint64_t value) {
  for (int i = 0; i < THREAD_YIELDS_BEFORE_SLEEP; i++) {
    if (*counter >= value) return;
    sched_yield();
  }
  mutex_lock(&self->lock);
  while (*counter < value) condition_wait(&self->changed, &self->lock);
  mutex_unlock(&self->lock);
}

static void advance(team *self, _Atomic uint64_t *counter) {
  mutex_lock(&self->lock);
  ++*counter;
  condition_wake_all(&self->changed);
  mutex_unlock(&self->lock);
}

static void *serve(void *argument) {
  const member *own = argument;
  team *self = team_of_this_thread = own->team;
  for (uint64_t job = 1;; job++) {
    wait_for(self, &self->jobs_started, job);
    if (!self->share) return NULL;
    self->share(self->job, own->index);
    advance(self, &self->shares_done);
  }
}

/* Starts those that are missing, which in the child of a fork is all of them. */
static TF_Code start_threads(team *self, TF_Status *status) {
  if (self->generation != fork_generation) {
    self->generation = fork_generation;
    self->jobs_started = self->shares_done = 0;
    self->thread_count = 0;
  }
  for (; self->thread_count < self->size - 1; self->thread_count++) {
    member *next = &self->members[self->thread_count];
    *next = (member){.team = self, .index = self->thread_count + 1};
    STATUS_RETURN_IF_ERROR(thread_start(&next->thread, "opyard-parallel", serve, next, status));
  }
  return TF_OK;
}

TF_Code team_new(int size, team **out, TF_Status *status) {
  team *self = *out = mem_alloc(sizeof *self + (size_t)size * sizeof(member));
  if (!self) return status_no_memory(status);
  *self = (team){.turn = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .size = size};
  TF_Code code = start_threads(self, status);
  if (code == TF_OK) return TF_OK;
  team_delete(self);
  *out = NULL;
  return code;
}

void team_delete(team *self) {
  if (!self) return;
  self->share = NULL;
  advance(self, &self->jobs_started);
  for (int i = 0; i < self->thread_count && self->generation == fork_generation; i++)
    pthread_join(self->members[i].thread, NULL);
  pthread_mutex_destroy(&self->turn);
  pthread_mutex_destroy(&self->lock);
  mem_free(self);
}

static TF_Code take_turn(team *self, team_share share, void *job, TF_Status *status) {
  if (team_of_this_thread == self || !mutex_lock(&self->turn))
    return status_set(status, TF_FAILED_PRECONDITION,
                      "a kernel cannot use the parallel device that is running it");
  TF_Code code = start_threads(self, status);
  if (code == TF_OK) {
    self->share = share;
    self->job = job;
    advance(self, &self->jobs_started);
    share(job, 0);
    wait_for(self, &self->shares_done, self->jobs_started * (uint64_t)self->thread_count);
  }
  mutex_unlock(&self->turn);
  return code;
}

TF_Code team_run(team *self, team_share share, void *job, TF_Status *status) {
  fork_begin_job();
  TF_Code code = take_turn(self, share, job, status);
  fork_end_job();
  return code;
}
