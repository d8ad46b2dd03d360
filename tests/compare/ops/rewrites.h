/* Rewrites, as subjects.h defines them, that the known differences of any op may use. */
#ifndef OPYARD_TESTS_COMPARE_OPS_REWRITES_H
#define OPYARD_TESTS_COMPARE_OPS_REWRITES_H

#include "judge.h"

rewrite as_plain_dtype, as_positive_permutation, as_identity, as_whole_split, as_wider_index,
    as_band_of_minus_one, as_sorted, as_less_extreme, as_matrix_of_channels, as_flat_operands,
    as_middle_axis, as_one_axis, as_channels_last, as_undilated, as_grouped_convolution;

#endif
