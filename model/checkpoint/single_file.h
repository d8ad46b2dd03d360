/* The older format of checkpoints, which the ops Save and Restore use, and with them models that
 * follow TensorFlow's guide to training on a device.
 *
 * The file is one sorted table. Its first row lists each tensor's name, dtype, shape and slices,
 * and each other row has the values of a slice. Here, a tensor's only slice is all of it. */
#ifndef OPYARD_MODEL_CHECKPOINT_SINGLE_FILE_H
#define OPYARD_MODEL_CHECKPOINT_SINGLE_FILE_H

#include "core/tensor.h"
#include "proto/wire.h"

/* TF_UNIMPLEMENTED unless the format can hold the type. */
TF_Code single_file_require_type(TF_DataType dtype, TF_Status *status);

/* Replaces the file as atomic_file.h does. `names` has a string for each of the host tensors. */
TF_Code single_file_write(const char *path, const TF_Tensor *names, TF_Tensor *const *tensors,
                          TF_Status *status);

/* Initializes an unset tensor, and reads little else of the file. Errors: TF_NOT_FOUND for the file
 * or the name; TF_INVALID_ARGUMENT for another dtype; TF_UNIMPLEMENTED for a tensor that is stored
 * in several slices; TF_DATA_LOSS. */
TF_Code single_file_read(const char *path, proto_reader name, TF_DataType dtype, TF_Tensor *out,
                         TF_Status *status);

#endif
