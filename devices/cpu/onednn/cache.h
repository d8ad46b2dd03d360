/* The primitives that the process used last. Any thread can use the cache. */
#ifndef OPYARD_DEVICES_CPU_ONEDNN_CACHE_H
#define OPYARD_DEVICES_CPU_ONEDNN_CACHE_H

#include "devices/cpu/onednn/primitive.h"

enum { ONEDNN_CACHE_CAPACITY = 256 };

/* NULL if oneDNN has none for the task, or if memory ran out. A primitive lasts until it is
 * released, even if it leaves the cache. Call it where onednn_primitive_init may be called. */
const onednn_primitive *onednn_cache_acquire(const onednn_task *task);
const onednn_primitive *onednn_cache_retain(const onednn_primitive *primitive);
void onednn_cache_release(const onednn_primitive *primitive);

int onednn_cache_count(void);

#endif
