/* Checks of spans that suit any device whose memory can be divided. */
#ifndef OPYARD_TESTS_SUPPORT_SPANS_H
#define OPYARD_TESTS_SUPPORT_SPANS_H

#include "tests/support/testing.h"

/* Divides a tensor on the device, which must have AddV2 for floats, as a memory planner would: it
 * reads and writes the parts with copies and kernels, and looks at the whole again.
 * `reuses_inputs` says whether that AddV2 writes over a spent input. */
void test_divide_a_buffer(TFE_Context *ctx, const char *device_name, bool reuses_inputs);

/* Unpack gives spans, which can be copied to `other`, and which no kernel writes over. */
void test_cut_without_copying(TFE_Context *ctx, const char *device_name, const char *other);

#endif
