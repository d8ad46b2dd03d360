/* Questions to libtensorflow, which runs in another process (server.c). Until that is started,
 * opyard's own CPU answers. */
#ifndef OPYARD_TESTS_COMPARE_OPS_REFERENCE_H
#define OPYARD_TESTS_COMPARE_OPS_REFERENCE_H

#include "recording.h"

void reference_start(char *server_path);
outcome reference_evaluate(const call *request);
void reference_stop(void);

/* Until they are called with NULL, answers are noted in a case, or else come from it alone. */
void reference_record(recorded_case *recorded);
void reference_replay(const recorded_case *recorded);
/* If so, the judge should also ask what it might need on another machine. */
bool reference_is_recording(void);

#endif
