/* A caller posts its loop in a slot, with a number of seats. A worker takes a seat, does pieces,
 * and leaves. Once no piece is left the caller withdraws the free seats, and waits only for the
 * workers that have one. There is no lock, so no thread can hold up another by losing its core with
 * one. */
#include "devices/cpu/thread_pool.h"

#include "core/futex.h"
#include "core/thread.h"
#include "devices/cpu/cores.h"

enum { SLOTS = 32, MAX_RANGES = 16 };

/* A thread stays awake this long, which bridges the gap between two ops of a model. Waking it from
 * sleep would take about as long again. */
enum { SPIN_NS = 50 * 1000 };

/* Meanwhile it yields this often, which hands the core to any other thread that wants it. Yielding
 * takes a microsecond, for which a small loop would otherwise have to wait. */
enum { YIELD_NS = 5 * 1000 };

/* Ending idle workers lets a process end whose own threads have all ended. */
enum { IDLE_SECONDS = 5 };

/* Each thread starts on a range of pieces of its own, and then helps with the others. So it tends
 * to get the same part of a tensor from one op to the next, and finds that in its cache. */
typedef struct piece_range {
  _Alignas(CACHE_LINE) _Atomic int64_t next;
  int64_t end;
} piece_range;

typedef struct shared_loop {
  threads_task task;
  void *job;
  int cores; /* with more threads at work than this, a worker would only take a caller's core */
  int range_count;
  piece_range ranges[MAX_RANGES];
} shared_loop;

/* A slot's state counts its free seats and its seated workers, and says if its caller sleeps. */
enum { FREE_SEAT = 1, SEATED = 1 << 12, CALLER_SLEEPS = 1 << 24, FREE_SEATS = SEATED - 1 };

typedef struct loop_slot {
  atomic_uint state;
  shared_loop *loop; /* only for a worker that has a seat */
} loop_slot;

/* A small loop's time goes into passing cache lines between cores. So all that a caller and a
 * worker change, the first slots included, is in one line. */
static struct {
  _Alignas(CACHE_LINE) atomic_uint used_slots; /* a bit for each */
  atomic_int working;                          /* callers and seated workers */
  atomic_int workers;
  atomic_int spinning;
  atomic_int sleeping; /* and not yet called on to wake */
  atomic_uint wake_ups;
  loop_slot slots[SLOTS];
  _Atomic uint64_t next_start; /* when to try again, after a worker could not be started */
  _Atomic int64_t credit;      /* see weigh_help */
  _Atomic uint64_t rests_until;
} pool;

static bool take_one(atomic_int *count) {
  for (int seen = *count; seen > 0;)
    if (atomic_compare_exchange_weak(count, &seen, seen - 1)) return true;
  return false;
}

/* Wakes two workers at most. Each wakes more in turn, which spares the caller a long series of
 * system calls. */
static void wake_workers(int free_seats) {
  int wanted = free_seats - pool.spinning;
  for (int i = 0; i < wanted && i < 2 && take_one(&pool.sleeping); i++) {
    pool.wake_ups++;
    futex_wake(&pool.wake_ups, 1);
  }
}

/* Returns how many this thread did. */
static int64_t do_pieces(shared_loop *loop, int thread) {
  int64_t done = 0;
  for (int i = 0; i < loop->range_count; i++) {
    piece_range *range = &loop->ranges[(thread + i) % loop->range_count];
    while (atomic_load_explicit(&range->next, memory_order_relaxed) < range->end) {
      if (thread > 0 && pool.working > loop->cores) return done;
      int64_t piece = atomic_fetch_add_explicit(&range->next, 1, memory_order_relaxed);
      if (piece >= range->end) break;
      loop->task(loop->job, piece, thread);
      done++;
    }
  }
  return done;
}

/* Workers */

/* The seat's number, from 1 up; or 0 if there is none. */
static int take_seat(loop_slot *slot) {
  for (unsigned state = slot->state; state & FREE_SEATS;)
    if (atomic_compare_exchange_weak(&slot->state, &state, state - FREE_SEAT + SEATED))
      return (int)(state & FREE_SEATS);
  return 0;
}

/* For a worker that counts as spinning. False if no loop has a seat for it. */
static bool help(void) {
  for (unsigned used = pool.used_slots; used; used &= used - 1) {
    loop_slot *slot = &pool.slots[__builtin_ctz(used)];
    int seat = take_seat(slot);
    if (!seat) continue;
    pool.spinning--;
    pool.working++;
    wake_workers(seat - 1);
    do_pieces(slot->loop, seat);
    pool.working--;
    pool.spinning++;
    if (atomic_fetch_sub(&slot->state, SEATED) == CALLER_SLEEPS + SEATED)
      futex_wake(&slot->state, 1);
    return true;
  }
  return false;
}

/* False if the worker should end. A loop that is posted just as it falls asleep goes without it. */
static bool sleep_until_needed(void) {
  pool.sleeping++;
  for (;;) {
    for (unsigned count = pool.wake_ups; count > 0;)
      if (atomic_compare_exchange_weak(&pool.wake_ups, &count, count - 1)) return true;
    if (!futex_wait(&pool.wake_ups, 0, clock_now() + (uint64_t)IDLE_SECONDS * NS_PER_SECOND) &&
        take_one(&pool.sleeping))
      return false;
  }
}

static void *work(void *unused) {
  (void)float_mode_enter();
  do {
    pool.spinning++;
    for (uint64_t since = clock_now(), now = since, yielded = now; now - since < SPIN_NS;) {
      bool has_helped = help();
      now = clock_now();
      if (has_helped) since = yielded = now;
      if (now - yielded < YIELD_NS) continue;
      sched_yield();
      yielded = now = clock_now();
    }
    pool.spinning--;
  } while (sleep_until_needed());
  pool.workers--;
  return unused;
}

static COLD void start_workers(int wanted) {
  enum { RETRY_NS = 100 * NS_PER_MS };
  uint64_t now = clock_coarse();
  if (now < pool.next_start) return;
  cpu_set_t cores;
  bool has_cores = cores_allowed(&cores);
  for (int count = pool.workers; count < wanted; count = pool.workers) {
    if (!atomic_compare_exchange_weak(&pool.workers, &count, count + 1)) continue;
    pthread_t thread;
    if (thread_start(&thread, "opyard-worker", work, NULL, NULL) != TF_OK) {
      pool.workers--;
      pool.next_start = now + RETRY_NS;
      return;
    }
    /* It would otherwise inherit the cores of this one caller. */
    if (has_cores) (void)pthread_setaffinity_np(thread, sizeof cores, &cores);
    pthread_detach(thread);
  }
}

/* The child of a fork has none of the workers and callers, and starts its own. */
static void start_afresh(void) {
  memset(&pool, 0, sizeof pool);
  cores_forget();
}

__attribute__((constructor)) static void watch_for_forks(void) {
  pthread_atfork(NULL, NULL, start_afresh);
}

/* Callers */

/* NULL if all slots are in use. */
static loop_slot *post(shared_loop *loop, int seats) {
  for (unsigned used = pool.used_slots; ~used;) {
    int index = __builtin_ctz(~used);
    if (!atomic_compare_exchange_weak(&pool.used_slots, &used, used | 1U << index)) continue;
    pool.slots[index].loop = loop;
    pool.slots[index].state = (unsigned)seats * FREE_SEAT;
    if (pool.workers < seats) start_workers(seats);
    wake_workers(seats);
    return &pool.slots[index];
  }
  return NULL;
}

/* Takes the time, and returns it as it is once the workers have left. */
static uint64_t withdraw(loop_slot *slot, uint64_t now) {
  if (atomic_fetch_and(&slot->state, ~(unsigned)FREE_SEATS) & ~(unsigned)FREE_SEATS) {
    for (uint64_t since = now; slot->state && now - since < SPIN_NS;) now = clock_now();
    slot->state |= CALLER_SLEEPS;
    for (unsigned state; (state = slot->state) != CALLER_SLEEPS; now = clock_now())
      futex_wait(&slot->state, state, 0);
  }
  pool.used_slots &= ~(1U << (slot - pool.slots));
  return now;
}

/* Where other processes have the cores, a worker often loses its own in the middle of a piece, and
 * the caller waits milliseconds for it. So the pool keeps an account of the time that workers have
 * saved and cost. When that is overdrawn, callers work alone for a multiple of the debt. One loop
 * earns only so much, since its estimate is far too high if the caller lost its core meanwhile. */
static void weigh_help(uint64_t now, int64_t saved) {
  enum { MOST_EARNED = NS_PER_MS / 10, MOST_CREDIT = 10 * NS_PER_MS };
  enum { REST_PER_DEBT = 32, LONGEST_REST = 200 * NS_PER_MS };
  int64_t credit = pool.credit + (saved < MOST_EARNED ? saved : MOST_EARNED);
  if (credit < -NS_PER_MS) {
    int64_t rest = -credit * REST_PER_DEBT;
    pool.rests_until = now + (uint64_t)(rest < LONGEST_REST ? rest : LONGEST_REST);
    credit = 0;
  }
  if (credit <= MOST_CREDIT) atomic_store_explicit(&pool.credit, credit, memory_order_relaxed);
}

void thread_pool_run(int threads, int64_t pieces, threads_task task, void *job) {
  shared_loop loop;
  loop.task = task;
  loop.job = job;
  loop.cores = cores_usable();
  if (loop.cores < threads) loop.cores = threads; /* the user asked for more */
  loop.range_count = threads < MAX_RANGES ? threads : MAX_RANGES;
  for (int i = 0; i < loop.range_count; i++) {
    atomic_init(&loop.ranges[i].next, pieces * i / loop.range_count);
    loop.ranges[i].end = pieces * (i + 1) / loop.range_count;
  }
  int idle_cores = loop.cores - ++pool.working;
  int seats = idle_cores < threads - 1 ? idle_cores : threads - 1;
  uint64_t start = seats > 0 ? clock_now() : 0;
  loop_slot *slot = seats > 0 && start >= pool.rests_until ? post(&loop, seats) : NULL;
  float_mode outer_mode = float_mode_enter();
  int64_t done = do_pieces(&loop, 0);
  float_mode_set(outer_mode);
  if (slot) {
    uint64_t finished = clock_now(), end = withdraw(slot, finished);
    int64_t piece_time = done ? (int64_t)(finished - start) / done : 0;
    weigh_help(end, (pieces - done) * piece_time - (int64_t)(end - finished));
  }
  pool.working--;
}
