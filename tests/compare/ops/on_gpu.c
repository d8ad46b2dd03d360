#include "on_gpu.h"

bool is_known_gpu_difference(const trial *t) {
  bool has_strings = false;
  for (int i = 0; i < t->call->input_count; i++)
    has_strings |= t->call->inputs[i].dtype == TF_STRING;
  return has_strings && t->ours.code == TF_INVALID_ARGUMENT;
}
