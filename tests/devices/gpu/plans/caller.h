/* The GPU code of a program that calls plans: its own streams, buffers and copies, on either
 * driver. These functions leave cmocka alone, so any thread may call them. They abort if the driver
 * fails. */
#ifndef OPYARD_TESTS_DEVICES_GPU_PLANS_CALLER_H
#define OPYARD_TESTS_DEVICES_GPU_PLANS_CALLER_H

#include <pthread.h>
#include <semaphore.h>

#include "opyard/plan.h"
#include "tests/support/gpu.h"

/* Holds a stream's later work back until it is opened, or its patience ends. */
typedef struct gate {
  sem_t opened;
  int patience_ms;
  _Atomic bool gave_up;
  void *event;
  pthread_t keeper;
} gate;

/* For a driver: returns when the work may go on. */
void gate_wait(gate *self);

typedef struct gpu_caller {
  /* Finds the context and device of a plan. */
  void (*start)(const opyard_plan *plan);
  void *(*new_stream)(void);
  void (*delete_stream)(void *stream);
  void (*finish)(void *stream);
  /* The gate must last until `end_hold`, which comes after the stream has been finished. */
  void (*hold)(void *stream, gate *closed);
  void (*end_hold)(gate *passed);
  /* With `is_part`, it lies inside a larger one: on OpenCL, as a sub-buffer. */
  void *(*new_buffer)(size_t size, bool is_part);
  void (*delete_buffer)(void *buffer, bool is_part);
  /* Host memory for the copies, which only queue their work. It lasts for good. */
  void *(*pin)(size_t size);
  void (*write)(void *stream, void *buffer, const void *pinned, size_t size);
  void (*read)(void *stream, void *pinned, void *buffer, size_t size);
  /* Calls `check` with each kind of stream that a plan must refuse. */
  void (*offer_bad_streams)(void (*check)(void *stream, TF_Code code, const char *phrase));
} gpu_caller;

extern const gpu_caller cuda_caller, opencl_caller;

/* Any function of a driver's library, by the name that its header gives it. */
#define DRIVER_FUNCTION(library, name) \
  ((__typeof__(name) *)caller_find(library, DRIVER_SPELL(name)))
#define DRIVER_SPELL(name) #name

void (*caller_find(const char *library, const char *name))(void);
void caller_require(int error, const char *what);

#endif
