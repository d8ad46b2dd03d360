/* Calls and outcomes as bytes, which mean the same on every little-endian machine. */
#ifndef OPYARD_TESTS_COMPARE_OPS_TRANSFER_H
#define OPYARD_TESTS_COMPARE_OPS_TRANSFER_H

#include "recording.h"

/* The readers allocate scratch memory. Two of them return false at the end of the stream. */
void write_call(FILE *stream, const call *request);
bool read_call(FILE *stream, call *out_request);
void write_outcome(FILE *stream, const outcome *result);
outcome read_outcome(FILE *stream);
void write_case(FILE *stream, const recorded_case *recorded);
bool read_case(FILE *stream, recorded_case *out_recorded);

#endif
