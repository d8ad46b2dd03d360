#include "devices/gpu/streams.h"

#include "core/lock.h"
#include "devices/gpu/driver.h"

/* With this many, a new stream shares a lane whose work is still queued. */
enum { ENOUGH_LANES = 16 };

/* How many blocks of one size a lane adds to the heap, so as not to wait for other lanes. */
enum { MOST_LOST = 8 };

typedef struct taken_block {
  void *block;
  int size_class;
} taken_block;

/* It lasts for good. */
typedef struct gpu_lane {
  gpu_stream stream;
  device *device;

  /* Under the device's lock. The thread that has taken the lane may read them without it. */
  struct gpu_lane *next;
  void *handle; /* the stream of the latest call, which the caller may have destroyed since */
  void *end;    /* the fence after the last call that has returned */
  bool is_taken, has_end;
  bool is_ahead_of_own; /* the own stream has yet to be put behind `end` */

  /* Only for the thread that has taken it. */
  struct gpu_lane *outer; /* the thread's lane on another device */
  int depth;              /* of calls within calls */
  bool has_moved;         /* to the own stream */
  void *handoff;          /* the fence between the caller's stream and the own one */
  taken_block *taken;     /* what this call has allocated and not freed */
  size_t taken_count, taken_capacity;
  /* For each size class: the blocks that have gone to the own stream, less those taken from it. */
  size_t lost[HEAP_SIZE_CLASSES];
} gpu_lane;

static THREAD_LOCAL gpu_lane *thread_lanes;

static gpu_streams *streams_of(device *base) { return &gpu_device_of(base)->streams; }

static gpu_lane *thread_lane(const device *base) {
  gpu_lane *lane = thread_lanes;
  while (lane && lane->device != base) lane = lane->outer;
  return lane;
}

/* NULL if the thread's work belongs on the own stream. */
static gpu_lane *working_lane(const device *base) {
  gpu_lane *lane = thread_lane(base);
  return lane && !lane->has_moved ? lane : NULL;
}

static void init_stream(gpu_stream *self) {
  pthread_mutex_init(&self->uploads.lock, NULL);
  pthread_mutex_init(&self->downloads.lock, NULL);
  gpu_checker_init(&self->checker);
}

void gpu_streams_init(device *base, const gpu_stream_calls *calls) {
  gpu_streams *self = streams_of(base);
  self->calls = calls;
  pthread_mutex_init(&self->lock, NULL);
  init_stream(&self->own);
}

/* Order. Where an event cannot be had, the host waits instead. If that fails too, the work that it
 * waited for has ended in an error, and so is out of the way. */

static TF_Code follow_fence(device *base, void *follower, void *fence, TF_Status *status) {
  const gpu_stream_calls *calls = streams_of(base)->calls;
  if (calls->queue_wait(base, follower, fence, NULL) == TF_OK) return TF_OK;
  return calls->await(base, fence, status);
}

static TF_Code follow_stream(gpu_lane *lane, void *follower, void *leader, TF_Status *status) {
  device *base = lane->device;
  const gpu_stream_calls *calls = streams_of(base)->calls;
  if (calls->mark(base, leader, &lane->handoff, NULL) != TF_OK)
    return calls->finish(base, leader, status);
  return follow_fence(base, follower, lane->handoff, status);
}

static void follow_returned_calls(device *base) {
  gpu_streams *self = streams_of(base);
  if (LIKELY(!self->own_is_behind)) return;
  mutex_lock(&self->lock);
  for (gpu_lane *lane = self->lanes; lane; lane = lane->next) {
    if (lane->is_ahead_of_own) follow_fence(base, base->stream, lane->end, NULL);
    lane->is_ahead_of_own = false;
  }
  self->own_is_behind = false;
  mutex_unlock(&self->lock);
}

gpu_stream *gpu_current_stream(device *base) {
  gpu_lane *lane = working_lane(base);
  return lane ? &lane->stream : &streams_of(base)->own;
}

void *gpu_stream_handle(device *base) {
  gpu_lane *lane = working_lane(base);
  if (lane) return lane->handle;
  follow_returned_calls(base);
  return base->stream;
}

/* Memory. */

/* The blocks that are still in use now belong to the own stream. */
static void give_up_blocks(gpu_lane *lane) {
  while (lane->taken_count) lane->lost[lane->taken[--lane->taken_count].size_class]++;
}

static bool others_have_queued_work(const gpu_lane *lane) {
  gpu_streams *self = streams_of(lane->device);
  bool found = false;
  mutex_lock(&self->lock);
  for (const gpu_lane *other = self->lanes; other && !found; other = other->next)
    found = other != lane && other->has_end && !self->calls->has_passed(lane->device, other->end);
  mutex_unlock(&self->lock);
  return found;
}

/* One of the own stream's idle blocks makes the call wait for other callers' work, so while there
 * is any, a new block is better. But results go to the own stream, and must not pile up there. */
static TF_Code find_block(gpu_lane *lane, size_t size, void **out_block, TF_Status *status) {
  device *base = lane->device;
  if ((*out_block = heap_take_idle(base, size, lane))) return TF_OK;
  size_t *lost = &lane->lost[heap_class_for(size)];
  bool may_wait = *lost >= MOST_LOST || !others_have_queued_work(lane);
  if (!may_wait || !(*out_block = heap_take_idle(base, size, NULL)))
    return heap_obtain(base, size, out_block, status);
  if (*lost > 0) --*lost;
  follow_returned_calls(base);
  TF_Code code = follow_stream(lane, lane->handle, base->stream, status);
  if (code != TF_OK) heap_deallocate(*out_block, size, base);
  return code;
}

TF_Code gpu_allocate(device *base, size_t size, void **out_block, TF_Status *status) {
  gpu_lane *lane = working_lane(base);
  if (LIKELY(!lane) || size >= HEAP_NO_LIMIT) {
    STATUS_RETURN_IF_ERROR(heap_allocate(base, size, out_block, status));
    /* A user's kernel may have asked for its stream before this block was freed. */
    follow_returned_calls(base);
    return TF_OK;
  }
  taken_block *taken =
      mem_grow(lane->taken, lane->taken_count, &lane->taken_capacity, sizeof *taken);
  if (!taken) return status_no_memory(status);
  lane->taken = taken;
  STATUS_RETURN_IF_ERROR(find_block(lane, size, out_block, status));
  taken[lane->taken_count++] = (taken_block){*out_block, heap_class_for(size)};
  return TF_OK;
}

void gpu_deallocate(void *block, size_t size, void *base) {
  gpu_lane *lane = working_lane(base);
  for (size_t i = lane ? lane->taken_count : 0; i-- > 0;) {
    if (lane->taken[i].block != block) continue;
    lane->taken[i] = lane->taken[--lane->taken_count];
    heap_keep(base, block, size, lane);
    return;
  }
  /* Both this call and others may have queued work on a block that is older than the call. */
  if (UNLIKELY(lane)) gpu_use_own_stream(base);
  heap_deallocate(block, size, base);
}

/* Calls. */

static gpu_lane *add_lane(device *base) {
  gpu_lane *lane = mem_zeroed(1, sizeof *lane);
  if (!lane) return NULL;
  init_stream(&lane->stream);
  lane->device = base;
  lane->next = streams_of(base)->lanes;
  streams_of(base)->lanes = lane;
  return lane;
}

/* Any lane that is not taken would be right. This finds one that makes the stream wait for no
 * other. NULL if memory ran out. */
static gpu_lane *choose_lane(device *base, const void *handle) {
  gpu_streams *self = streams_of(base);
  for (gpu_lane *lane = self->lanes; lane; lane = lane->next)
    if (!lane->is_taken && lane->handle == handle) return lane;
  gpu_lane *busy = NULL;
  int count = 0;
  for (gpu_lane *lane = self->lanes; lane; lane = lane->next, count++) {
    if (lane->is_taken) continue;
    if (!lane->has_end || self->calls->has_passed(base, lane->end)) return lane;
    busy = lane;
  }
  return busy && count >= ENOUGH_LANES ? busy : add_lane(base);
}

static gpu_lane *take_lane(device *base, void *handle) {
  mutex_lock(&streams_of(base)->lock);
  gpu_lane *lane = choose_lane(base, handle);
  if (lane) {
    lane->is_taken = true;
    lane->handle = handle;
  }
  mutex_unlock(&streams_of(base)->lock);
  return lane;
}

/* For a kernel that calls a plan. */
static TF_Code begin_inner_call(gpu_lane *lane, const void *stream, TF_Status *status) {
  if (stream != gpu_stream_handle(lane->device))
    return status_invalid(status,
                          "the kernel that calls this plan is itself in a call on a stream of %s, "
                          "so the stream must be the one that TF_GetStream gives",
                          lane->device->name.canonical);
  lane->depth++;
  return TF_OK;
}

TF_Code gpu_begin_on_stream(device *base, void *stream, TF_Status *status) {
  gpu_streams *self = streams_of(base);
  gpu_lane *lane = thread_lane(base);
  if (lane) return begin_inner_call(lane, stream, status);
  STATUS_RETURN_IF_ERROR(self->calls->accept(base, stream, status));
  if (!(lane = take_lane(base, stream))) return status_no_memory(status);
  TF_Code code = lane->has_end ? follow_fence(base, stream, lane->end, status) : TF_OK;
  if (code == TF_OK) code = follow_stream(lane, stream, base->stream, status);
  if (code != TF_OK) {
    mutex_lock(&self->lock);
    lane->is_taken = false;
    mutex_unlock(&self->lock);
    return code;
  }
  lane->has_moved = false;
  lane->outer = thread_lanes;
  thread_lanes = lane;
  return TF_OK;
}

void gpu_use_own_stream(device *base) {
  gpu_lane *lane = working_lane(base);
  if (!lane) return;
  follow_stream(lane, base->stream, lane->handle, NULL);
  give_up_blocks(lane);
  lane->has_moved = true;
}

/* The lane is free for the next call once its end is marked, or else its work is done. */
static TF_Code return_lane(gpu_lane *lane, TF_Status *status) {
  device *base = lane->device;
  gpu_streams *self = streams_of(base);
  TF_Code code = TF_OK;
  mutex_lock(&self->lock);
  bool is_marked = self->calls->mark(base, lane->handle, &lane->end, NULL) == TF_OK;
  if (!is_marked) code = self->calls->finish(base, lane->handle, status);
  lane->has_end = lane->is_ahead_of_own = is_marked;
  lane->is_taken = false;
  self->own_is_behind = true;
  mutex_unlock(&self->lock);
  return code;
}

TF_Code gpu_end_on_stream(device *base, TF_Status *status) {
  gpu_lane *lane = thread_lane(base);
  if (lane->depth > 0) {
    lane->depth--;
    return TF_OK;
  }
  thread_lanes = lane->outer;
  give_up_blocks(lane);
  TF_Code code = lane->has_moved ? follow_stream(lane, lane->handle, base->stream, status) : TF_OK;
  TF_Code returned = return_lane(lane, code == TF_OK ? status : NULL);
  return code == TF_OK ? returned : code;
}
