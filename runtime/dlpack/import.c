/* A handle on another library's tensor, taken over through DLPack. */
#include "opyard/opyard.h"
#include "runtime/dlpack/managed.h"
#include "runtime/dlpack/tensor.h"
#include "runtime/eager/context.h"
#include "runtime/eager/handle.h"

/* A managed tensor of either kind. */
typedef struct lender {
  void *managed;
  void (*call_deleter)(void *managed);
  device *memory;
  storage *bytes; /* as dl_tensor_borrow gave them */
} lender;

static void give_back(void *data UNUSED, size_t size UNUSED, void *arg) {
  lender *self = arg;
  /* Its owner cannot know of the work on our stream that still reads it. */
  if (self->memory) self->memory->driver->synchronize(self->memory, NULL);
  storage_release(self->bytes);
  self->call_deleter(self->managed);
  mem_free(self);
}

static TF_Code find_home(const TFE_Context *context, DLDevice place, device **out,
                         TF_Status *status) {
  const device_set *set = context->devices;
  /* Several devices can read managed memory. The one that it names is best, then any GPU. */
  int best = -1;
  for (int i = 0; place.device_type != kDLExtDev && i < set->count; i++) {
    const device *memory = device_memory(set->items[i]);
    int merit = !memory ? 0 : dl_device_of(memory).device_id == place.device_id ? 2 : 1;
    if (merit <= best || !dl_device_is(place, memory)) continue;
    best = merit;
    *out = set->items[i];
  }
  if (best >= 0) return TF_OK;
  status_format(status, TF_INVALID_ARGUMENT,
                "the context has nothing for DLPack's device (%d, %d). ", (int)place.device_type,
                place.device_id);
  device_describe_all(status_text(status), set->items, set->count);
  return TF_INVALID_ARGUMENT;
}

/* Copies a tensor that is neither dense nor empty, a contiguous run at a time. */
static void gather(char *to, const DLTensor *from, const tensor_layout *layout) {
  int64_t item = (int64_t)dtype_size(layout->dtype), run = 1, offset = 0;
  int64_t index[SHAPE_MAX_RANK] = {0};
  int outer = from->ndim;
  while (outer > 0 && (from->shape[outer - 1] == 1 || from->strides[outer - 1] == run))
    run *= from->shape[--outer];
  const char *first = dl_tensor_address(from);
  for (int64_t done = 0; done < layout->count; done += run) {
    memcpy(to + done * item, first + offset * item, (size_t)(run * item));
    int d = outer - 1;
    for (; d >= 0 && ++index[d] == from->shape[d]; d--) {
      offset -= (index[d] - 1) * from->strides[d];
      index[d] = 0;
    }
    if (d >= 0) offset += from->strides[d];
  }
}

static TF_Code copy(const DLTensor *given, const tensor_layout *layout, lender owner,
                    TF_Tensor *out, TF_Status *status) {
  if (owner.memory)
    return status_invalid(status,
                          "its strides are not dense and in row-major order, as they must be on %s",
                          owner.memory->name.canonical);
  STATUS_RETURN_IF_ERROR(tensor_init_host(out, layout, status));
  gather(tensor_data(out), given, layout);
  owner.call_deleter(owner.managed);
  return TF_OK;
}

static TF_Code share(const DLTensor *given, const tensor_layout *layout, lender owner,
                     TF_Tensor *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(
      dl_tensor_borrow(given, owner.memory, layout->bytes, DL_IS_READ, &owner.bytes, status));
  /* The deallocator comes last, so that no failure runs it. */
  storage *bytes = storage_wrap(owner.bytes->data, layout->bytes, NULL, NULL);
  TF_Code code = bytes ? tensor_init(out, layout, bytes, status) : status_no_memory(status);
  lender *kept = code == TF_OK ? mem_alloc(sizeof *kept) : NULL;
  if (!kept) {
    storage_release(owner.bytes);
    return code == TF_OK ? status_no_memory(status) : code;
  }
  *kept = owner;
  bytes->borrowed = true;
  bytes->device = owner.memory;
  bytes->deallocator = give_back;
  bytes->deallocator_arg = kept;
  return TF_OK;
}

static TFE_TensorHandle *take_over(const TFE_Context *context, const DLTensor *given,
                                   bool read_only, lender owner, TF_Status *status) {
  TF_Code code;
  TFE_TensorHandle *handle = NULL;
  device *home = NULL;
  tensor_layout layout;
  STATUS_TRY(find_home(context, given->device, &home, status));
  STATUS_TRY(dl_tensor_layout(given, &layout, status));
  if (!(handle = handle_new(HANDLE_READY, layout.dtype, home, home)))
    STATUS_TRY(status_no_memory(status));
  owner.memory = device_memory(home);
  bool is_dense = dl_tensor_is_dense(given);
  STATUS_TRY((is_dense ? share : copy)(given, &layout, owner, &handle->tensor, status));
  handle->tensor.storage->read_only = is_dense && read_only;
  return handle;
done:
  TFE_DeleteTensorHandle(handle);
  status_prefix(status, "cannot take the DLPack tensor: ");
  return NULL;
}

TFE_TensorHandle *TFE_HandleFromDLPack(void *dlm, TF_Status *status, TFE_Context *ctx) {
  if (!status_require(dlm && ctx, "the tensor or the context", status)) return NULL;
  lender owner = {dlm, TFE_CallDLManagedTensorDeleter, NULL, NULL};
  return take_over(ctx, &((DLManagedTensor *)dlm)->dl_tensor, false, owner, status);
}

static void call_versioned_deleter(void *arg) {
  dl_versioned *managed = arg;
  if (managed->deleter) managed->deleter(managed);
}

TFE_TensorHandle *opyard_handle_from_dlpack(TFE_Context *ctx, dl_versioned *managed,
                                            TF_Status *status) {
  if (!status_require(ctx && managed, "the context or the tensor", status)) return NULL;
  if (managed->version.major != DL_MAJOR_VERSION) {
    status_format(status, TF_UNIMPLEMENTED, "the tensor is of DLPack %u.%u, but opyard reads %d.x",
                  managed->version.major, managed->version.minor, DL_MAJOR_VERSION);
    return NULL;
  }
  lender owner = {managed, call_versioned_deleter, NULL, NULL};
  return take_over(ctx, &managed->dl_tensor, managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY, owner,
                   status);
}
