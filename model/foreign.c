/* The files that people take for TensorFlow graphs. */
#include <strings.h>

#include "model/file.h"

#define EXPORT_FROM_KERAS \
  "Export a SavedModel, and use that: keras.saving.load_model(FILE).export(FOLDER)"
#define USE_THE_SOURCE "Use the SavedModel that it was converted from"

static const char keras[] =
    "it is a Keras archive, which holds layers but no graph. " EXPORT_FROM_KERAS;
static const char hdf5[] =
    "it is a Keras HDF5 (.h5) file, which holds layers or weights but no graph. " EXPORT_FROM_KERAS;
static const char tflite[] =
    "it is a TensorFlow Lite model, whose ops are not TensorFlow's. " USE_THE_SOURCE;
static const char onnx[] = "it is an ONNX model, whose ops are not TensorFlow's. " USE_THE_SOURCE
                           ", or export one with a converter such as onnx2tf";

static bool is_onnx(proto_reader bytes) {
  enum { IR_VERSION = 1, GRAPH = 7 };
  proto_field first;
  return proto_read_field(&bytes, &first) && first.number == IR_VERSION && !first.has_length &&
         wire_next(&bytes, GRAPH, &first.bytes);
}

const char *model_foreign_contents(proto_reader bytes) {
  static const struct {
    size_t offset;
    const char *magic, *advice;
  } formats[] = {
      {0, "\x89HDF\r\n", hdf5},
      {4, "TFL3", tflite},
      {0, "PK\3\4",
       "it is a zip archive, such as a Keras (.keras) file, and not a graph. Unpack it if it "
       "holds a SavedModel. From Keras, export one: keras.saving.load_model(FILE).export(FOLDER)"},
      {0, "\x1f\x8b", "it is compressed with gzip. Unpack it first"},
      {0, "version https://git-lfs", "it is a Git LFS pointer. Fetch the file with `git lfs pull`"},
      {0, "{",
       "it is JSON. Save the graph in protobuf's binary or text format, or as a SavedModel"},
  };
  for (size_t i = 0; i < COUNT_OF(formats); i++)
    if (wire_length(bytes) > formats[i].offset &&
        wire_take(&(proto_reader){bytes.at + formats[i].offset, bytes.end}, formats[i].magic))
      return formats[i].advice;
  return is_onnx(bytes) ? onnx : NULL;
}

const char *model_foreign_name(const char *path) {
  static const struct {
    const char *suffix, *advice;
  } formats[] = {
      {".keras", keras},
      {".h5", hdf5},
      {".hdf5", hdf5},
      {".tflite", tflite},
      {".onnx", onnx},
      {".cpb",
       "it is a chunked SavedModel, which opyard cannot read. Save the model again without "
       "experimental_image_format"},
      {".index",
       "it is part of a checkpoint, which holds weights but no graph. Use the "
       "SavedModel's folder, or the checkpoint's .meta file"},
  };
  const char *suffix = strrchr(path, '.');
  for (size_t i = 0; suffix && i < COUNT_OF(formats); i++)
    if (strcasecmp(suffix, formats[i].suffix) == 0) return formats[i].advice;
  return NULL;
}
