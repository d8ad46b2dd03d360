/* Threads that give one handle to their ops, such as a weight, would pass the cache line with its
 * count back and forth. So a thread keeps an op's reference to a much used handle as a *spare*, in
 * a slot of its own, and the next op takes it from there.
 *
 * Spares never prolong a handle's life. As soon as anyone but an op lets go of it, they are taken
 * out of all threads' slots, and it gets no more. */
#ifndef OPYARD_RUNTIME_EAGER_SPARE_REFS_H
#define OPYARD_RUNTIME_EAGER_SPARE_REFS_H

#include "runtime/eager/handle.h"

/* Gives the calling thread its slots, if there is memory. Without them it keeps no spares. */
void spare_refs_begin_thread(void);

/* For a process with threads. An op may also give its reference back by handle_release. */
void spare_refs_retain(TFE_TensorHandle *input);
void spare_refs_release(TFE_TensorHandle *input);

#endif
