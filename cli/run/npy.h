/* NumPy's .npy files. */
#ifndef OPYARD_CLI_RUN_NPY_H
#define OPYARD_CLI_RUN_NPY_H

#include <opyard/opyard.h>
#include <stdio.h>

/* The array that is all of the stream. An error's message goes on from "cannot read FILE: ". */
TF_Tensor *npy_read(FILE *in, TF_Status *status);
/* The contents of a file, to free; NULL without memory. The dtype has an npy_type_name. */
char *npy_encode(const TF_Tensor *tensor, size_t *out_length);

/* The deallocator of a tensor whose TF_TStrings are in a block from malloc. */
void npy_delete_strings(void *data, size_t size, void *arg);

/* NumPy's name for a dtype, such as "float32", or NULL if it has none. */
const char *npy_type_name(TF_DataType dtype);

#endif
