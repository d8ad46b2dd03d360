/* Reading a region of a tensor from the pieces that it is stored in. A partitioned variable has a
 * piece for each slice, and any other tensor is one piece. */
#include "model/checkpoint/checkpoint.h"

/* Slices are compared in pairs. */
enum { MOST_SLICES = 8192 };

typedef struct piece {
  checkpoint_region region; /* within the whole tensor */
  checkpoint_entry entry;
} piece;

typedef struct assembly {
  checkpoint *file;
  const checkpoint_entry *whole;
  int rank;
  checkpoint_region wanted;
  piece *pieces; /* those that hold some of what is wanted */
  size_t piece_count;
  arena memory;
  TF_Status *status;
} assembly;

#define refuse(self, code, ...)                                                           \
  checkpoint_refuse(&(self)->file->index_path, (self)->whole->name, (self)->status, code, \
                    __VA_ARGS__)

/* A slice's key is a zero byte, its tensor's name, its rank, and each start and length. All are
 * encoded so that keys sort as the values in them do. */

static void add_byte(text *key, unsigned byte) {
  text_add_bytes(key, &(uint8_t){(uint8_t)byte}, 1);
}

/* Big-endian, behind a 1 bit for each of its bytes. `number` is -1 or more. */
static void add_number(text *key, int64_t number) {
  int width = number > 0 ? (64 - __builtin_clzll((uint64_t)number)) / 7 + 1 : 1;
  unsigned mark = 0xffffU << (16 - width);
  for (int i = 0; i < width; i++) {
    int shift = 8 * (width - 1 - i);
    unsigned byte = shift < 64 ? (unsigned)((uint64_t)number >> shift) : 0;
    add_byte(key, byte ^ (i == 0 ? mark >> 8 : i == 1 ? mark : 0));
  }
}

void checkpoint_slice_key(text *key, proto_reader name, const Pb__TensorSlice *slice) {
  size_t rank = slice->n_extent;
  add_byte(key, 0);
  for (; name.at < name.end; name.at++) {
    add_byte(key, *name.at);
    if (*name.at == 0 || *name.at == 0xff) add_byte(key, *name.at ^ 0xffU);
  }
  text_add_bytes(key, "\0\1", 2);
  add_byte(key, rank > 0);
  if (rank > 0) add_byte(key, (unsigned)rank);
  for (size_t i = 0; i < rank; i++) {
    add_number(key, slice->extent[i]->start);
    add_number(key, slice->extent[i]->has_length_case ? slice->extent[i]->length : -1);
  }
}

/* Finding the pieces */

/* The number of elements that two regions share. With `out_size`, the box that they share too. */
static int64_t intersect(int rank, checkpoint_region a, checkpoint_region b, int64_t *out_start,
                         int64_t *out_size) {
  int64_t count = 1;
  for (int i = 0; i < rank; i++) {
    int64_t a_end = a.start[i] + a.size[i], b_end = b.start[i] + b.size[i];
    int64_t start = a.start[i] > b.start[i] ? a.start[i] : b.start[i];
    int64_t size = (a_end < b_end ? a_end : b_end) - start;
    if (size <= 0) return 0;
    count *= size;
    if (out_size) out_start[i] = start, out_size[i] = size;
  }
  return count;
}

static TF_Code read_extents(assembly *self, const Pb__TensorSlice *slice, checkpoint_region *out,
                            text *key) {
  const int64_t *dims = self->whole->layout.shape.dims;
  if (slice->n_extent != (size_t)self->rank)
    return refuse(self, TF_DATA_LOSS, "its rank is %d, but a slice's is %zu", self->rank,
                  slice->n_extent);
  int64_t *start = arena_zeroed(&self->memory, 2 * slice->n_extent, sizeof *start);
  if (!start) return status_no_memory(self->status);
  int64_t *size = start + self->rank;
  for (int i = 0; i < self->rank; i++) {
    const Pb__TensorSlice__Extent *extent = slice->extent[i];
    bool is_whole = !extent->has_length_case;
    start[i] = extent->start;
    size[i] = is_whole ? dims[i] : extent->length;
    if (start[i] < 0 || size[i] < 0 || size[i] > dims[i] - start[i])
      return refuse(self, TF_DATA_LOSS, "a slice lies outside its shape, %s",
                    SHAPE_STRING(self->whole->layout.shape));
  }
  checkpoint_slice_key(key, self->whole->name, slice);
  *out = (checkpoint_region){start, size};
  return key->failed ? status_no_memory(self->status) : TF_OK;
}

static TF_Code add_slice(assembly *self, const Pb__TensorSlice *slice, text *key) {
  piece *added = &self->pieces[self->piece_count];
  STATUS_RETURN_IF_ERROR(read_extents(self, slice, &added->region, key));
  if (!intersect(self->rank, added->region, self->wanted, NULL, NULL)) return TF_OK;
  const sorted_row *row = sorted_table_find(&self->file->index, wire_of_text(key));
  if (!row) return refuse(self, TF_NOT_FOUND, "one of its slices is not in the index");
  STATUS_RETURN_IF_ERROR(checkpoint_decode(self->file, &(sorted_row){self->whole->name, row->value},
                                           &self->memory, &added->entry, self->status));
  const tensor_layout *stored = &added->entry.layout;
  shape expected = {self->rank, added->region.size};
  if (stored->dtype != self->whole->layout.dtype || !shape_equal(stored->shape, expected))
    return refuse(self, TF_DATA_LOSS, "a slice should be %s%s, but is %s%s",
                  dtype_name(self->whole->layout.dtype), SHAPE_STRING(expected),
                  dtype_name(stored->dtype), SHAPE_STRING(stored->shape));
  for (const piece *earlier = self->pieces; earlier < added; earlier++)
    if (intersect(self->rank, earlier->region, added->region, NULL, NULL))
      return refuse(self, TF_INTERNAL, "two of its slices overlap");
  self->piece_count++;
  return TF_OK;
}

static TF_Code find_pieces(assembly *self, checkpoint_region all) {
  const Pb__BundleEntry *entry = self->whole->message;
  if (entry->n_slices > MOST_SLICES)
    return refuse(self, TF_UNIMPLEMENTED, "it has %zu slices, and the limit is %d", entry->n_slices,
                  MOST_SLICES);
  if (!(self->pieces = arena_zeroed(&self->memory, entry->n_slices + 1, sizeof(piece))))
    return status_no_memory(self->status);
  if (entry->n_slices == 0) self->pieces[self->piece_count++] = (piece){all, *self->whole};
  TF_Code code = TF_OK;
  text key = {0};
  for (size_t i = 0; code == TF_OK && i < entry->n_slices; i++) {
    text_clear(&key);
    code = add_slice(self, entry->slices[i], &key);
  }
  text_destroy(&key);
  return code;
}

/* Before any memory is taken for the result: the files must really hold that many elements. */
static TF_Code check_pieces(assembly *self, int64_t wanted_count) {
  int64_t covered = 0;
  size_t stored = 0;
  for (const piece *each = self->pieces; each < self->pieces + self->piece_count; each++) {
    const checkpoint_shard *shard;
    STATUS_RETURN_IF_ERROR(checkpoint_locate(self->file, &each->entry, &shard, self->status));
    covered += intersect(self->rank, each->region, self->wanted, NULL, NULL);
    stored += (size_t)each->entry.message->size;
  }
  if (stored > self->file->shard_bytes)
    return refuse(self, TF_DATA_LOSS, "its slices take more bytes than their shards have");
  if (covered == wanted_count) return TF_OK;
  return refuse(self, TF_INVALID_ARGUMENT, "its slices hold only %lld of the %lld wanted elements",
                (long long)covered, (long long)wanted_count);
}

/* Copying */

/* Where a tensor that holds `region` has the element of the whole at `position`. */
static char *element_at(const TF_Tensor *tensor, checkpoint_region region,
                        const int64_t *position) {
  int64_t index = 0;
  for (int i = 0; i < tensor->rank; i++)
    index = index * region.size[i] + position[i] - region.start[i];
  return (char *)tensor_data(tensor) + (size_t)index * dtype_size(tensor->dtype);
}

static TF_Code copy_piece(const assembly *self, const piece *source, TF_Tensor *to) {
  int64_t start[SHAPE_MAX_RANK] = {0}, size[SHAPE_MAX_RANK] = {0}, position[SHAPE_MAX_RANK];
  int64_t left = intersect(self->rank, source->region, self->wanted, start, size), run = 1;
  if (left == 0) return TF_OK;
  /* The dimensions from `outer` on are contiguous in both tensors. */
  int outer = self->rank;
  for (bool is_whole = true; outer > 0 && is_whole;) {
    run *= size[--outer];
    is_whole = size[outer] == source->region.size[outer] && size[outer] == self->wanted.size[outer];
  }
  memcpy(position, start, (size_t)self->rank * sizeof *start);
  TF_Tensor from = {0};
  TF_Code code = checkpoint_read_bytes(self->file, &source->entry, &from, self->status);
  for (; code == TF_OK && left > 0; left -= run) {
    code = tensor_copy_elements(element_at(to, self->wanted, position),
                                element_at(&from, source->region, position), to->dtype, (size_t)run,
                                self->status);
    for (int i = outer; i > 0 && ++position[i - 1] == start[i - 1] + size[i - 1]; i--)
      position[i - 1] = start[i - 1];
  }
  tensor_clear(&from);
  return code;
}

static TF_Code assemble(assembly *self, TF_Tensor *out) {
  tensor_layout layout;
  STATUS_RETURN_IF_ERROR(tensor_layout_init(&layout, self->whole->layout.dtype,
                                            (shape){self->rank, self->wanted.size}, self->status));
  STATUS_RETURN_IF_ERROR(check_pieces(self, layout.count));
  if (self->piece_count == 1 && shape_equal(self->pieces->entry.layout.shape, layout.shape))
    return checkpoint_read_bytes(self->file, &self->pieces->entry, out, self->status);
  TF_Code code = tensor_init_host(out, &layout, self->status);
  for (size_t i = 0; code == TF_OK && i < self->piece_count; i++)
    code = copy_piece(self, &self->pieces[i], out);
  if (code != TF_OK) tensor_clear(out);
  return code;
}

TF_Code checkpoint_read(checkpoint *self, const checkpoint_entry *entry,
                        const checkpoint_region *region, TF_Tensor *out, TF_Status *status) {
  static const int64_t origin[SHAPE_MAX_RANK];
  const tensor_layout *layout = &entry->layout;
  checkpoint_region all = {origin, layout->shape.dims};
  assembly job = {self, entry, layout->shape.rank, region ? *region : all, .status = status};
  if (layout->dtype == TF_VARIANT || layout->dtype == TF_RESOURCE)
    return refuse(&job, TF_UNIMPLEMENTED, "it is a %s, and only numbers and strings can be read",
                  dtype_name(layout->dtype));
  if (!region && entry->message->n_slices == 0)
    return checkpoint_read_bytes(self, entry, out, status);
  TF_Code code = find_pieces(&job, all);
  if (code == TF_OK) code = assemble(&job, out);
  arena_destroy(&job.memory);
  return code;
}
