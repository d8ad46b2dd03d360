/* The workers behind threads.h. They start on first need, and end when they have long been idle. */
#ifndef OPYARD_DEVICES_CPU_THREAD_POOL_H
#define OPYARD_DEVICES_CPU_THREAD_POOL_H

#include "devices/cpu/threads.h"

enum { THREAD_POOL_MAX_THREADS = 1024 };

/* threads_run, for at least 2 threads and as many pieces. */
void thread_pool_run(int threads, int64_t pieces, threads_task task, void *job);

#endif
