/* A SavedModel's start-up: what loading runs before the model can serve.
 *
 * First the restore node gives the variables their values from the checkpoint. Then the init node
 * fills tables and the like. Both are fed the paths of the model's assets, and the first that of
 * the checkpoint too. */
#ifndef OPYARD_MODEL_STARTUP_H
#define OPYARD_MODEL_STARTUP_H

#include "model/file.h"

/* The signature that names the init node, and that no app calls. */
#define STARTUP_INIT_SIGNATURE "__saved_model_init_op"

/* A scalar string tensor that is fed a path. */
typedef struct startup_feed {
  const char *node;
  int output;
  const char *path; /* within the model's folder, such as "assets/words.txt" */
} startup_feed;

typedef struct startup_run {
  const char *node; /* the target; NULL if the model has no such run */
  const startup_feed *feeds;
  size_t feed_count;
} startup_run;

enum { STARTUP_RESTORE, STARTUP_INIT, STARTUP_RUN_COUNT };

typedef struct startup {
  startup_run runs[STARTUP_RUN_COUNT]; /* in their order */
} startup;

/* The result lives in `memory`. Only a SavedModel has runs.
 * Errors: TF_FAILED_PRECONDITION if the model does not name exactly one init node where it should.
 */
TF_Code startup_read(const opyard_model *model, arena *memory, startup *out, TF_Status *status);

/* Checks that the assets, the checkpoint's index and its shards are there, and that no shard is cut
 * off. It reads no weights. A model from bytes has no folder to look in, and passes.
 * Errors: TF_NOT_FOUND; TF_OUT_OF_RANGE; those of checkpoint_open. */
TF_Code startup_check_files(const opyard_model *model, const startup *self, TF_Status *status);

#endif
