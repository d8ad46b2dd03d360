#include "ops/reduce/axes.h"

void merge_axes(merged_axes *merged, shape dims, const bool *is_reduced) {
  int rank = 0;
  for (int i = 0; i < dims.rank; i++) {
    if (dims.dims[i] == 1) continue;
    if (rank > 0 && merged->is_reduced[rank - 1] == is_reduced[i]) {
      merged->sizes[rank - 1] *= dims.dims[i];
    } else {
      merged->sizes[rank] = dims.dims[i];
      merged->is_reduced[rank++] = is_reduced[i];
    }
  }
  merged->rank = rank;
}

int longest_reduced_axis(const merged_axes *axes) {
  int longest = -1;
  for (int i = 0; i < axes->rank; i++)
    if (axes->is_reduced[i] && (longest < 0 || axes->sizes[i] > axes->sizes[longest])) longest = i;
  return longest;
}
