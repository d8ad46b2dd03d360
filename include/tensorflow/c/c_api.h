/* Graphs, functions, device lists, plug-in libraries and listings of the default registry. */
#ifndef OPYARD_TENSORFLOW_C_C_API_H
#define OPYARD_TENSORFLOW_C_C_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_attrtype.h"
#include "tensorflow/c/tf_buffer.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"
#include "tensorflow/c/tf_tensor.h"
#include "tensorflow/c/tf_tstring.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The TensorFlow release whose ABI this library speaks. */
TF_CAPI_EXPORT const char *TF_Version(void);

typedef struct TF_StringView {
  const char *data;
  size_t len;
} TF_StringView;

/* Replaces the dtype, shape and contents of `to` with those of a serialized TensorProto. */
TF_CAPI_EXPORT void TF_TensorFromProto(const TF_Buffer *from, TF_Tensor *to, TF_Status *status);

/* Graphs. Any thread may add to one or query it. Its operations last as long as it does.
 * Where a function has no status, a NULL or an index out of range gives NULL, 0 or "". */
typedef struct TF_Graph TF_Graph;
typedef struct TF_Operation TF_Operation;
typedef struct TF_OperationDescription TF_OperationDescription;
typedef struct TF_Function TF_Function;
typedef struct TF_FunctionOptions TF_FunctionOptions;

typedef struct TF_Input {
  TF_Operation *oper;
  int index;
} TF_Input;

typedef struct TF_Output {
  TF_Operation *oper;
  int index;
} TF_Output;

TF_CAPI_EXPORT TF_Graph *TF_NewGraph(void);
/* The graph lives on while a session uses it. */
TF_CAPI_EXPORT void TF_DeleteGraph(TF_Graph *graph);
TF_CAPI_EXPORT TF_Operation *TF_GraphOperationByName(TF_Graph *graph, const char *oper_name);
/* The operations in the order in which they were added, and then NULL. Start with `*pos` at 0. */
TF_CAPI_EXPORT TF_Operation *TF_GraphNextOperation(TF_Graph *graph, size_t *pos);
/* These serialize into a buffer that must be empty. An op may be one of the graph's functions. */
TF_CAPI_EXPORT void TF_GraphToGraphDef(TF_Graph *graph, TF_Buffer *output_graph_def,
                                       TF_Status *status);
TF_CAPI_EXPORT void TF_GraphGetOpDef(TF_Graph *graph, const char *op_name, TF_Buffer *output_op_def,
                                     TF_Status *status);
TF_CAPI_EXPORT void TF_GraphVersions(TF_Graph *graph, TF_Buffer *output_version_def,
                                     TF_Status *status);

/* Shapes are inferred as operations are added. An unknown rank or dimension is -1. Setting a shape
 * merges it with the known one, and bears only on operations that are added later. */
TF_CAPI_EXPORT void TF_GraphSetTensorShape(TF_Graph *graph, TF_Output output, const int64_t *dims,
                                           int num_dims, TF_Status *status);
TF_CAPI_EXPORT int TF_GraphGetTensorNumDims(TF_Graph *graph, TF_Output output, TF_Status *status);
TF_CAPI_EXPORT void TF_GraphGetTensorShape(TF_Graph *graph, TF_Output output, int64_t *dims,
                                           int num_dims, TF_Status *status);
/* With false, an op without a shape function has unknown shapes, and is no error. */
TF_CAPI_EXPORT void TF_SetRequireShapeInferenceFns(TF_Graph *graph, bool require);
/* A serialized HandleData: the shape and dtype behind a resource. NULL if they are not known. */
TF_CAPI_EXPORT TF_Buffer *TF_GetHandleShapeAndType(TF_Graph *graph, TF_Output output);
TF_CAPI_EXPORT void TF_SetHandleShapeAndType(TF_Graph *graph, TF_Output output, const void *proto,
                                             size_t proto_len, TF_Status *status);
/* Computes, on the CPU, a tensor that depends on no placeholder and no state. False for others. */
TF_CAPI_EXPORT unsigned char TF_TryEvaluateConstant(TF_Graph *graph, TF_Output output,
                                                    TF_Tensor **result, TF_Status *status);

/* Building an operation. A description belongs to one thread, and keeps its first error for
 * TF_FinishOperation, which deletes it whatever the outcome. The Locked forms do the same. */
TF_CAPI_EXPORT TF_OperationDescription *TF_NewOperation(TF_Graph *graph, const char *op_type,
                                                        const char *oper_name);
TF_CAPI_EXPORT TF_OperationDescription *TF_NewOperationLocked(TF_Graph *graph, const char *op_type,
                                                              const char *oper_name);
TF_CAPI_EXPORT TF_Operation *TF_FinishOperation(TF_OperationDescription *desc, TF_Status *status);
TF_CAPI_EXPORT TF_Operation *TF_FinishOperationLocked(TF_OperationDescription *desc,
                                                      TF_Status *status);
TF_CAPI_EXPORT void TF_SetDevice(TF_OperationDescription *desc, const char *device);
/* One call for each of the op's arguments, in order. They set the types and lengths that follow. */
TF_CAPI_EXPORT void TF_AddInput(TF_OperationDescription *desc, TF_Output input);
TF_CAPI_EXPORT void TF_AddInputList(TF_OperationDescription *desc, const TF_Output *inputs,
                                    int num_inputs);
TF_CAPI_EXPORT void TF_AddControlInput(TF_OperationDescription *desc, TF_Operation *input);
TF_CAPI_EXPORT void TF_ColocateWith(TF_OperationDescription *desc, TF_Operation *op);

/* Values are copied. Giving one attribute two different values is an error. */
TF_CAPI_EXPORT void TF_SetAttrString(TF_OperationDescription *desc, const char *attr_name,
                                     const void *value, size_t length);
TF_CAPI_EXPORT void TF_SetAttrStringList(TF_OperationDescription *desc, const char *attr_name,
                                         const void *const *values, const size_t *lengths,
                                         int num_values);
TF_CAPI_EXPORT void TF_SetAttrInt(TF_OperationDescription *desc, const char *attr_name,
                                  int64_t value);
TF_CAPI_EXPORT void TF_SetAttrIntList(TF_OperationDescription *desc, const char *attr_name,
                                      const int64_t *values, int num_values);
TF_CAPI_EXPORT void TF_SetAttrFloat(TF_OperationDescription *desc, const char *attr_name,
                                    float value);
TF_CAPI_EXPORT void TF_SetAttrFloatList(TF_OperationDescription *desc, const char *attr_name,
                                        const float *values, int num_values);
TF_CAPI_EXPORT void TF_SetAttrBool(TF_OperationDescription *desc, const char *attr_name,
                                   unsigned char value);
TF_CAPI_EXPORT void TF_SetAttrBoolList(TF_OperationDescription *desc, const char *attr_name,
                                       const unsigned char *values, int num_values);
TF_CAPI_EXPORT void TF_SetAttrType(TF_OperationDescription *desc, const char *attr_name,
                                   TF_DataType value);
TF_CAPI_EXPORT void TF_SetAttrTypeList(TF_OperationDescription *desc, const char *attr_name,
                                       const TF_DataType *values, int num_values);
TF_CAPI_EXPORT void TF_SetAttrPlaceholder(TF_OperationDescription *desc, const char *attr_name,
                                          const char *placeholder);
TF_CAPI_EXPORT void TF_SetAttrFuncName(TF_OperationDescription *desc, const char *attr_name,
                                       const char *value, size_t length);
TF_CAPI_EXPORT void TF_SetAttrShape(TF_OperationDescription *desc, const char *attr_name,
                                    const int64_t *dims, int num_dims);
TF_CAPI_EXPORT void TF_SetAttrShapeList(TF_OperationDescription *desc, const char *attr_name,
                                        const int64_t *const *dims, const int *num_dims,
                                        int num_shapes);
TF_CAPI_EXPORT void TF_SetAttrTensorShapeProto(TF_OperationDescription *desc, const char *attr_name,
                                               const void *proto, size_t proto_len,
                                               TF_Status *status);
TF_CAPI_EXPORT void TF_SetAttrTensorShapeProtoList(TF_OperationDescription *desc,
                                                   const char *attr_name, const void *const *protos,
                                                   const size_t *proto_lens, int num_shapes,
                                                   TF_Status *status);
TF_CAPI_EXPORT void TF_SetAttrTensor(TF_OperationDescription *desc, const char *attr_name,
                                     TF_Tensor *value, TF_Status *status);
TF_CAPI_EXPORT void TF_SetAttrTensorList(TF_OperationDescription *desc, const char *attr_name,
                                         TF_Tensor *const *values, int num_values,
                                         TF_Status *status);
TF_CAPI_EXPORT void TF_SetAttrValueProto(TF_OperationDescription *desc, const char *attr_name,
                                         const void *proto, size_t proto_len, TF_Status *status);

/* Structure. A function that fills an array writes up to the given maximum, and returns how many
 * there are. */
TF_CAPI_EXPORT const char *TF_OperationName(TF_Operation *oper);
TF_CAPI_EXPORT const char *TF_OperationOpType(TF_Operation *oper);
TF_CAPI_EXPORT const char *TF_OperationDevice(TF_Operation *oper);
TF_CAPI_EXPORT int TF_OperationNumOutputs(TF_Operation *oper);
TF_CAPI_EXPORT TF_DataType TF_OperationOutputType(TF_Output oper_out);
TF_CAPI_EXPORT int TF_OperationOutputListLength(TF_Operation *oper, const char *arg_name,
                                                TF_Status *status);
TF_CAPI_EXPORT int TF_OperationNumInputs(TF_Operation *oper);
TF_CAPI_EXPORT TF_DataType TF_OperationInputType(TF_Input oper_in);
TF_CAPI_EXPORT int TF_OperationInputListLength(TF_Operation *oper, const char *arg_name,
                                               TF_Status *status);
TF_CAPI_EXPORT TF_Output TF_OperationInput(TF_Input oper_in);
TF_CAPI_EXPORT void TF_OperationAllInputs(TF_Operation *oper, TF_Output *inputs, int max_inputs);
TF_CAPI_EXPORT int TF_OperationOutputNumConsumers(TF_Output oper_out);
TF_CAPI_EXPORT int TF_OperationOutputConsumers(TF_Output oper_out, TF_Input *consumers,
                                               int max_consumers);
TF_CAPI_EXPORT int TF_OperationNumControlInputs(TF_Operation *oper);
TF_CAPI_EXPORT int TF_OperationGetControlInputs(TF_Operation *oper, TF_Operation **control_inputs,
                                                int max_control_inputs);
TF_CAPI_EXPORT int TF_OperationNumControlOutputs(TF_Operation *oper);
TF_CAPI_EXPORT int TF_OperationGetControlOutputs(TF_Operation *oper, TF_Operation **control_outputs,
                                                 int max_control_outputs);
TF_CAPI_EXPORT void TF_OperationToNodeDef(TF_Operation *oper, TF_Buffer *output_node_def,
                                          TF_Status *status);

/* Attributes, defaults included. */
typedef struct TF_AttrMetadata {
  unsigned char is_list;
  int64_t list_size; /* -1 unless it is a list */
  TF_AttrType type;  /* of the value, or of a list's items */
  int64_t
      total_size; /* the bytes of all its strings, or the dimensions of all its shapes; else -1 */
} TF_AttrMetadata;

TF_CAPI_EXPORT TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation *oper,
                                                           const char *attr_name,
                                                           TF_Status *status);
TF_CAPI_EXPORT int TF_OperationGetNumAttrs(TF_Operation *oper);
/* -1 if there is no attribute `i`. */
TF_CAPI_EXPORT int TF_OperationGetAttrNameLength(TF_Operation *oper, int i);
/* Names and strings are written without a NUL, and strings and lists are cut at the maximum. The
 * caller deletes the tensors and buffers that these make. */
TF_CAPI_EXPORT void TF_OperationGetAttrName(TF_Operation *oper, int i, char *output,
                                            TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrString(TF_Operation *oper, const char *attr_name,
                                              void *value, size_t max_length, TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrStringList(TF_Operation *oper, const char *attr_name,
                                                  void **values, size_t *lengths, int max_values,
                                                  void *storage, size_t storage_size,
                                                  TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrInt(TF_Operation *oper, const char *attr_name,
                                           int64_t *value, TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrIntList(TF_Operation *oper, const char *attr_name,
                                               int64_t *values, int max_values, TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrFloat(TF_Operation *oper, const char *attr_name,
                                             float *value, TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrFloatList(TF_Operation *oper, const char *attr_name,
                                                 float *values, int max_values, TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrBool(TF_Operation *oper, const char *attr_name,
                                            unsigned char *value, TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrBoolList(TF_Operation *oper, const char *attr_name,
                                                unsigned char *values, int max_values,
                                                TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrType(TF_Operation *oper, const char *attr_name,
                                            TF_DataType *value, TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrTypeList(TF_Operation *oper, const char *attr_name,
                                                TF_DataType *values, int max_values,
                                                TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrShape(TF_Operation *oper, const char *attr_name,
                                             int64_t *value, int num_dims, TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrShapeList(TF_Operation *oper, const char *attr_name,
                                                 int64_t **dims, int *num_dims, int num_shapes,
                                                 int64_t *storage, int storage_size,
                                                 TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrTensorShapeProto(TF_Operation *oper, const char *attr_name,
                                                        TF_Buffer *value, TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrTensorShapeProtoList(TF_Operation *oper,
                                                            const char *attr_name,
                                                            TF_Buffer **values, int max_values,
                                                            TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrTensor(TF_Operation *oper, const char *attr_name,
                                              TF_Tensor **value, TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrTensorList(TF_Operation *oper, const char *attr_name,
                                                  TF_Tensor **values, int max_values,
                                                  TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrValueProto(TF_Operation *oper, const char *attr_name,
                                                  TF_Buffer *output_attr_value, TF_Status *status);

/* Changing an operation, which no other thread may be reading. Shapes are not inferred again, and
 * a change to the number or types of inputs or outputs is an error. */
TF_CAPI_EXPORT void TF_UpdateEdge(TF_Graph *graph, TF_Output new_src, TF_Input dst,
                                  TF_Status *status);
TF_CAPI_EXPORT void TF_AddOperationControlInput(TF_Graph *graph, TF_Operation *op,
                                                TF_Operation *input);
TF_CAPI_EXPORT void TF_RemoveAllControlInputs(TF_Graph *graph, TF_Operation *op);
TF_CAPI_EXPORT void TF_SetRequestedDevice(TF_Graph *graph, TF_Operation *op, const char *device);
TF_CAPI_EXPORT void TF_SetAttr(TF_Graph *graph, TF_Operation *op, const char *attr_name,
                               TF_Buffer *attr_value_proto, TF_Status *status);
/* An attribute with a default goes back to it. */
TF_CAPI_EXPORT void TF_ClearAttr(TF_Graph *graph, TF_Operation *op, const char *attr_name,
                                 TF_Status *status);
/* A serialized FullTypeDef, which is only kept for export. */
TF_CAPI_EXPORT void TF_SetFullType(TF_Graph *graph, TF_Operation *op,
                                   const TF_Buffer *full_type_proto);

/* Importing a serialized GraphDef. Options copy their strings. A failed import changes nothing. */
typedef struct TF_ImportGraphDefOptions TF_ImportGraphDefOptions;
typedef struct TF_ImportGraphDefResults TF_ImportGraphDefResults;

TF_CAPI_EXPORT TF_ImportGraphDefOptions *TF_NewImportGraphDefOptions(void);
TF_CAPI_EXPORT void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions *opts);
TF_CAPI_EXPORT void TF_ImportGraphDefOptionsSetPrefix(TF_ImportGraphDefOptions *opts,
                                                      const char *prefix);
/* For the nodes that name no device. */
TF_CAPI_EXPORT void TF_ImportGraphDefOptionsSetDefaultDevice(TF_ImportGraphDefOptions *opts,
                                                             const char *device);
/* With these, a name or prefix that is taken gets a suffix such as "_1", and is no error. */
TF_CAPI_EXPORT void TF_ImportGraphDefOptionsSetUniquifyNames(TF_ImportGraphDefOptions *opts,
                                                             unsigned char uniquify_names);
TF_CAPI_EXPORT void TF_ImportGraphDefOptionsSetUniquifyPrefix(TF_ImportGraphDefOptions *opts,
                                                              unsigned char uniquify_prefix);
/* Imported nodes that read, or wait for, `src_name` get `dst` instead, which is in the graph. */
TF_CAPI_EXPORT void TF_ImportGraphDefOptionsAddInputMapping(TF_ImportGraphDefOptions *opts,
                                                            const char *src_name, int src_index,
                                                            TF_Output dst);
TF_CAPI_EXPORT void TF_ImportGraphDefOptionsRemapControlDependency(TF_ImportGraphDefOptions *opts,
                                                                   const char *src_name,
                                                                   TF_Operation *dst);
/* Every imported node runs after `oper`. */
TF_CAPI_EXPORT void TF_ImportGraphDefOptionsAddControlDependency(TF_ImportGraphDefOptions *opts,
                                                                 TF_Operation *oper);
/* Names are those in the GraphDef, without the prefix. */
TF_CAPI_EXPORT void TF_ImportGraphDefOptionsAddReturnOutput(TF_ImportGraphDefOptions *opts,
                                                            const char *oper_name, int index);
TF_CAPI_EXPORT int TF_ImportGraphDefOptionsNumReturnOutputs(const TF_ImportGraphDefOptions *opts);
TF_CAPI_EXPORT void TF_ImportGraphDefOptionsAddReturnOperation(TF_ImportGraphDefOptions *opts,
                                                               const char *oper_name);
TF_CAPI_EXPORT int TF_ImportGraphDefOptionsNumReturnOperations(
    const TF_ImportGraphDefOptions *opts);

TF_CAPI_EXPORT void TF_GraphImportGraphDef(TF_Graph *graph, const TF_Buffer *graph_def,
                                           const TF_ImportGraphDefOptions *options,
                                           TF_Status *status);
TF_CAPI_EXPORT void TF_GraphImportGraphDefWithReturnOutputs(
    TF_Graph *graph, const TF_Buffer *graph_def, const TF_ImportGraphDefOptions *options,
    TF_Output *return_outputs, int num_return_outputs, TF_Status *status);
TF_CAPI_EXPORT TF_ImportGraphDefResults *TF_GraphImportGraphDefWithResults(
    TF_Graph *graph, const TF_Buffer *graph_def, const TF_ImportGraphDefOptions *options,
    TF_Status *status);

/* The arrays belong to the results. */
TF_CAPI_EXPORT void TF_ImportGraphDefResultsReturnOutputs(TF_ImportGraphDefResults *results,
                                                          int *num_outputs, TF_Output **outputs);
TF_CAPI_EXPORT void TF_ImportGraphDefResultsReturnOperations(TF_ImportGraphDefResults *results,
                                                             int *num_opers, TF_Operation ***opers);
/* The mappings whose source is not in the GraphDef. */
TF_CAPI_EXPORT void TF_ImportGraphDefResultsMissingUnusedInputMappings(
    TF_ImportGraphDefResults *results, int *num_missing_unused_input_mappings,
    const char ***src_names, int **src_indexes);
TF_CAPI_EXPORT void TF_DeleteImportGraphDefResults(TF_ImportGraphDefResults *results);

/* Functions.
 *
 * The body is `opers` or, if `num_opers` is -1, all of the graph but the operations of `inputs`.
 * Whatever it reads or waits for must be in it or among `inputs`. Arrays of names may be NULL, and
 * `opts` is unused. */
TF_CAPI_EXPORT TF_Function *TF_GraphToFunction(
    const TF_Graph *fn_body, const char *fn_name, unsigned char append_hash_to_fn_name,
    int num_opers, const TF_Operation *const *opers, int ninputs, const TF_Output *inputs,
    int noutputs, const TF_Output *outputs, const char *const *output_names,
    const TF_FunctionOptions *opts, const char *description, TF_Status *status);
/* Control outputs run even if no result needs them. */
TF_CAPI_EXPORT TF_Function *TF_GraphToFunctionWithControlOutputs(
    const TF_Graph *fn_body, const char *fn_name, unsigned char append_hash_to_fn_name,
    int num_opers, const TF_Operation *const *opers, int ninputs, const TF_Output *inputs,
    int noutputs, const TF_Output *outputs, const char *const *output_names, int ncontrol_outputs,
    const TF_Operation *const *control_outputs, const char *const *control_output_names,
    const TF_FunctionOptions *opts, const char *description, TF_Status *status);
TF_CAPI_EXPORT TF_Function *TF_FunctionImportFunctionDef(const void *proto, size_t proto_len,
                                                         TF_Status *status);
TF_CAPI_EXPORT void TF_DeleteFunction(TF_Function *func);
TF_CAPI_EXPORT const char *TF_FunctionName(TF_Function *func);
TF_CAPI_EXPORT void TF_FunctionToFunctionDef(TF_Function *func, TF_Buffer *output_func_def,
                                             TF_Status *status);
/* Serialized AttrValues. Setting one replaces an earlier value. */
TF_CAPI_EXPORT void TF_FunctionSetAttrValueProto(TF_Function *func, const char *attr_name,
                                                 const void *proto, size_t proto_len,
                                                 TF_Status *status);
TF_CAPI_EXPORT void TF_FunctionGetAttrValueProto(TF_Function *func, const char *attr_name,
                                                 TF_Buffer *output_attr_value, TF_Status *status);

/* Makes the function's name an op of this graph. `grad`, which may be NULL, is recorded as its
 * gradient. Copying an equal function again changes nothing. */
TF_CAPI_EXPORT void TF_GraphCopyFunction(TF_Graph *g, const TF_Function *func,
                                         const TF_Function *grad, TF_Status *status);
TF_CAPI_EXPORT int TF_GraphNumFunctions(TF_Graph *g);
/* Gives up to `max_func` copies for the caller to delete, and returns how many. */
TF_CAPI_EXPORT int TF_GraphGetFunctions(TF_Graph *g, TF_Function **funcs, int max_func,
                                        TF_Status *status);

/* Device lists. An index out of range gives TF_INVALID_ARGUMENT. */
typedef struct TF_DeviceList TF_DeviceList;

TF_CAPI_EXPORT void TF_DeleteDeviceList(TF_DeviceList *list);
TF_CAPI_EXPORT int TF_DeviceListCount(const TF_DeviceList *list);
TF_CAPI_EXPORT const char *TF_DeviceListName(const TF_DeviceList *list, int index,
                                             TF_Status *status);
TF_CAPI_EXPORT const char *TF_DeviceListType(const TF_DeviceList *list, int index,
                                             TF_Status *status);
TF_CAPI_EXPORT int64_t TF_DeviceListMemoryBytes(const TF_DeviceList *list, int index,
                                                TF_Status *status);
TF_CAPI_EXPORT uint64_t TF_DeviceListIncarnation(const TF_DeviceList *list, int index,
                                                 TF_Status *status);

/* Sessions run graphs. A session has variables of its own, sees operations that are added to its
 * graph later, and keeps the graph alive. */
typedef struct TF_SessionOptions TF_SessionOptions;
typedef struct TF_Session TF_Session;

/* NULL if memory ran out. */
TF_CAPI_EXPORT TF_SessionOptions *TF_NewSessionOptions(void);
TF_CAPI_EXPORT void TF_DeleteSessionOptions(TF_SessionOptions *options);
/* Sessions run in this process: any target but "" makes TF_NewSession fail with TF_NOT_FOUND. */
TF_CAPI_EXPORT void TF_SetTarget(TF_SessionOptions *options, const char *target);
/* A serialized ConfigProto; docs/config.md says what each field does. Fields that cannot be
 * followed make TF_NewSession fail, with their names. Without intra_op_parallelism_threads, the
 * environment variable TF_NUM_INTRAOP_THREADS sets how many threads an op may use. */
TF_CAPI_EXPORT void TF_SetConfig(TF_SessionOptions *options, const void *proto, size_t proto_len,
                                 TF_Status *status);

TF_CAPI_EXPORT TF_Session *TF_NewSession(TF_Graph *graph, const TF_SessionOptions *opts,
                                         TF_Status *status);
/* Imports the SavedModel's graph that has exactly these tags into an empty `graph`, and gives a
 * session whose variables are restored and whose init op has run. `run_options` may be NULL. Unless
 * `meta_graph_def` is NULL, that empty buffer gets the MetaGraphDef, which has the signatures.
 * The session does not depend on the files afterwards. After an error the graph is empty again.
 * Errors: TF_NOT_FOUND for the folder, the tags, a shard or an asset; TF_DATA_LOSS for a corrupt
 * file, and TF_OUT_OF_RANGE for one that is cut off; those of an import and of a run. */
TF_CAPI_EXPORT TF_Session *TF_LoadSessionFromSavedModel(const TF_SessionOptions *session_options,
                                                        const TF_Buffer *run_options,
                                                        const char *export_dir,
                                                        const char *const *tags, int tags_len,
                                                        TF_Graph *graph, TF_Buffer *meta_graph_def,
                                                        TF_Status *status);
/* Cancels the runs in progress. Later ones fail with TF_CANCELLED. */
TF_CAPI_EXPORT void TF_CloseSession(TF_Session *session, TF_Status *status);
/* No run may be in progress. */
TF_CAPI_EXPORT void TF_DeleteSession(TF_Session *session, TF_Status *status);
TF_CAPI_EXPORT TF_DeviceList *TF_SessionListDevices(TF_Session *session, TF_Status *status);

/* Runs what `outputs` and `target_opers` need, with `input_values` in the place of `inputs`. The
 * output values are in host memory, the caller's to write to and to delete, and all NULL after a
 * failure. Any number of threads may run one session. Of `run_options`, a serialized RunOptions or
 * NULL, timeout_in_ms counts, and watching tensors is TF_UNIMPLEMENTED; `run_metadata` must be
 * empty or NULL, and stays so.
 * Errors: TF_INVALID_ARGUMENT, with every such node, if one that the run needs has no kernel or if
 * any is invalid or cannot be placed, and for a tensor that is fed and fetched too; TF_OUT_OF_RANGE
 * for an index; TF_DEADLINE_EXCEEDED; and whatever a kernel reports. */
TF_CAPI_EXPORT void TF_SessionRun(TF_Session *session, const TF_Buffer *run_options,
                                  const TF_Output *inputs, TF_Tensor *const *input_values,
                                  int ninputs, const TF_Output *outputs, TF_Tensor **output_values,
                                  int noutputs, const TF_Operation *const *target_opers,
                                  int ntargets, TF_Buffer *run_metadata, TF_Status *status);

/* Plug-ins. A library stays loaded for the life of the process; loading it again changes nothing.
 */
typedef struct TF_Library TF_Library;

/* Loads a library that registers ops and kernels from its constructors or, if those register
 * nothing, from TF_InitKernel. TF_NOT_FOUND if it cannot be opened or does neither. */
TF_CAPI_EXPORT TF_Library *TF_LoadLibrary(const char *library_filename, TF_Status *status);
/* A serialized OpList of the ops that the library registered. The handle owns the bytes. */
TF_CAPI_EXPORT TF_Buffer TF_GetOpList(TF_Library *lib_handle);
TF_CAPI_EXPORT void TF_DeleteLibraryHandle(TF_Library *lib_handle);

/* A serialized OpList of every op, sorted by name. NULL if memory ran out. */
TF_CAPI_EXPORT TF_Buffer *TF_GetAllOpList(void);
/* Serialized KernelLists. An op without kernels has an empty one. */
TF_CAPI_EXPORT TF_Buffer *TF_GetAllRegisteredKernels(TF_Status *status);
TF_CAPI_EXPORT TF_Buffer *TF_GetRegisteredKernelsForOp(const char *name, TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
