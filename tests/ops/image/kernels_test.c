/* What comparing the image ops with TensorFlow's cannot show: hostile files, failing allocations,
 * absent libraries, threads, and the places where opyard is meant to differ. */
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/tensor.h"
#include "tests/support/heap.h"
#include "tests/support/process.h"

static TFE_Context *ctx;

/* Handles that last until forget_handles. */
static TFE_TensorHandle *kept[64];
static size_t kept_count;

static TFE_TensorHandle *keep(TFE_TensorHandle *handle) {
  assert_true(kept_count < COUNT_OF(kept));
  return kept[kept_count++] = handle;
}

static int forget_handles(void **state UNUSED) {
  while (kept_count > 0) TFE_DeleteTensorHandle(kept[--kept_count]);
  return 0;
}

#define FLOATS(dims, ...) keep(test_handle(TF_FLOAT, dims, (const float[]){__VA_ARGS__}))
#define PAIR(a, b) keep(test_handle(TF_INT32, DIMS(2), (const int32_t[]){a, b}))

static TFE_TensorHandle *real(float value) { return keep(test_float(value)); }
static TFE_TensorHandle *integer(int32_t value) {
  return keep(test_handle(TF_INT32, SCALAR, &value));
}

/* A handle's tensor, which lasts as long as the handle. */
static const void *elements_of(TFE_TensorHandle *handle) {
  TF_Tensor *tensor = TFE_TensorHandleResolve(handle, test_status);
  const void *data = TF_TensorData(tensor);
  TF_DeleteTensor(tensor);
  return data;
}

static int64_t count_of(TFE_TensorHandle *handle) {
  return TFE_TensorHandleNumElements(handle, test_status);
}

/* Bytes, or floats in [0, 1). */
static TFE_TensorHandle *noise(TF_DataType dtype, const int64_t *dims, int rank) {
  static uint64_t seed;
  TFE_TensorHandle *handle = keep(test_handle(dtype, dims, rank, NULL));
  void *data = (void *)elements_of(handle);
  for (int64_t i = count_of(handle); i-- > 0;) {
    if (dtype == TF_UINT8)
      ((uint8_t *)data)[i] = (uint8_t)test_random(&seed, 256);
    else
      ((float *)data)[i] = (float)test_random(&seed, 1 << 20) / (1 << 20);
  }
  return handle;
}

/* Files. */

typedef struct file {
  uint8_t bytes[1 << 15];
  size_t size;
} file;

static void append(file *out, const void *bytes, size_t size) {
  assert_true(size <= sizeof out->bytes - out->size);
  memcpy(out->bytes + out->size, bytes, size);
  out->size += size;
}

#define APPEND(out, literal) append(out, literal, sizeof(literal) - 1)

static void require(const char *op) {
  if (TF_GetCode(test_can_run(op, 0, "CPU")) == TF_NOT_FOUND) skip();
}

static file encoded(const char *op, bool is_progressive) {
  require(op);
  TFE_Op *encoding = test_op(ctx, op, noise(TF_UINT8, DIMS(48, 16, 3)));
  if (is_progressive) TFE_OpSetAttrBool(encoding, "progressive", true);
  const TF_TString *string = elements_of(keep(test_run(encoding)));
  file out = {0};
  append(&out, TF_StringGetDataPointer(string), TF_StringGetSize(string));
  return out;
}

/* A frame of one white pixel, which may claim to have more. */
static void append_gif_frame(file *out, uint16_t side) {
  APPEND(out, ",\0\0\0\0");
  append(out, (uint16_t[]){side, side}, 4);
  APPEND(out, "\0\2\2\x4c\1\0");
}

static file gif_of(uint16_t side) {
  file out = {0};
  APPEND(&out, "GIF89a\1\0\1\0\x80\0\0\0\0\0\xff\xff\xff");
  append_gif_frame(&out, side);
  APPEND(&out, ";");
  return out;
}

/* The op views the file's bytes. */
static TFE_Op *decoding(const char *name, const file *source, size_t size) {
  TFE_TensorHandle *contents = test_handle(TF_STRING, SCALAR, (const char *[]){""});
  TF_StringAssignView((TF_TString *)elements_of(contents), (const char *)source->bytes, size);
  TFE_Op *op = test_op(ctx, name, contents);
  TFE_DeleteTensorHandle(contents);
  return op;
}

static void assert_refused(TFE_Op *op, const char *phrase) {
  test_heap_take_largest();
  assert_null(test_try(op));
  assert_status(test_status, TF_INVALID_ARGUMENT, phrase);
  assert_true(test_heap_take_largest() < 1 << 20);
}

static uint8_t *find_marker(file *jpeg, uint8_t marker) {
  uint8_t *found = memmem(jpeg->bytes, jpeg->size, (uint8_t[]){0xff, marker}, 2);
  assert_non_null(found);
  return found;
}

static void declare_jpeg_side(file *jpeg, bool is_progressive, int side) {
  uint8_t high = (uint8_t)(side >> 8), low = (uint8_t)side;
  memcpy(find_marker(jpeg, is_progressive ? 0xc2 : 0xc0) + 5, (uint8_t[]){high, low, high, low}, 4);
}

static void a_jpeg_of_absurd_size_is_refused(void **state UNUSED) {
  for (int is_progressive = 0; is_progressive < 2; is_progressive++) {
    file jpeg = encoded("EncodeJpeg", is_progressive);
    declare_jpeg_side(&jpeg, is_progressive, 12000);
    assert_refused(decoding("DecodeJpeg", &jpeg, jpeg.size), "cannot hold");
    declare_jpeg_side(&jpeg, is_progressive, 65000);
    assert_refused(decoding("DecodeJpeg", &jpeg, jpeg.size), "65000 by 65000 by 3");
    TFE_Op *small = decoding("DecodeJpeg", &jpeg, jpeg.size);
    TFE_OpSetAttrInt(small, "ratio", 8);
    assert_refused(small, is_progressive ? "must have under" : "cannot hold");
    assert_handle(keep(test_run(decoding("ExtractJpegShape", &jpeg, jpeg.size))), TF_INT32, DIMS(3),
                  ((int32_t[]){65000, 65000, 3}));
  }
}

static void a_jpeg_of_very_many_scans_is_refused(void **state UNUSED) {
  file jpeg = encoded("EncodeJpeg", true);
  uint8_t first_scan[14];
  memcpy(first_scan, find_marker(&jpeg, 0xda), sizeof first_scan);
  jpeg.size -= 2;
  for (int i = 0; i < 600; i++) append(&jpeg, first_scan, sizeof first_scan);
  APPEND(&jpeg, "\xff\xd9");
  assert_refused(decoding("DecodeJpeg", &jpeg, jpeg.size), "500 scans");
}

/* The header's checksum is right, so only the size can be what is refused. */
static void a_png_of_absurd_size_is_refused(void **state UNUSED) {
  enum { HEADER_AT = 12, HEADER_BYTES = 17 };
  file png = encoded("EncodePng", false);
  for (uint32_t side = 10000; side <= 1000000; side *= 100) {
    uint32_t big_endian = __builtin_bswap32(side), crc = UINT32_MAX;
    memcpy(png.bytes + HEADER_AT + 4, (uint32_t[]){big_endian, big_endian}, 8);
    for (int i = 0; i < 8 * HEADER_BYTES; i++)
      crc = crc >> 1 ^ ((crc ^ png.bytes[HEADER_AT + i / 8] >> i % 8) & 1 ? 0xedb88320 : 0);
    memcpy(png.bytes + HEADER_AT + HEADER_BYTES, &(uint32_t){__builtin_bswap32(~crc)}, 4);
    assert_refused(decoding("DecodePng", &png, png.size),
                   side == 10000 ? "cannot hold" : "must have under");
  }
}

static void a_gif_of_absurd_size_is_refused(void **state UNUSED) {
  require("DecodeGif");
  file gif = gif_of(1);
  assert_handle(keep(test_run(decoding("DecodeGif", &gif, gif.size))), TF_UINT8, DIMS(1, 1, 1, 3),
                "\xff\xff\xff");
  gif = gif_of(20000);
  assert_refused(decoding("DecodeGif", &gif, gif.size), "cannot be decoded");
  gif = gif_of(65535);
  assert_refused(decoding("DecodeGif", &gif, gif.size), "must have under");
}

/* TensorFlow aborts on this one. */
static void a_top_down_bmp_can_be_widened(void **state UNUSED) {
  require("DecodeImage");
  file bmp = {0};
  APPEND(&bmp,
         "BM\0\0\0\0\0\0\0\0\x20\0\0\0\0\0\0\0\1\0\0\0\xfe\xff\xff\xff\1\0\x08\0\0\0\1...\2...");
  TFE_Op *op = decoding("DecodeImage", &bmp, bmp.size);
  TFE_OpSetAttrType(op, "dtype", TF_UINT16);
  assert_handle(keep(test_run(op)), TF_UINT16, DIMS(2, 1, 1), ((uint16_t[]){256, 512}));
}

static void a_cut_jpeg_can_keep_its_first_rows(void **state UNUSED) {
  enum { ROW = 16 * 3 };
  file jpeg = encoded("EncodeJpeg", false);
  const uint8_t *whole = elements_of(keep(test_run(decoding("DecodeJpeg", &jpeg, jpeg.size))));
  size_t data = (size_t)(find_marker(&jpeg, 0xda) - jpeg.bytes), cut = (data + jpeg.size) / 2;
  assert_refused(decoding("DecodeJpeg", &jpeg, cut), "cut short");
  for (int recovers = 0; recovers < 2; recovers++) {
    TFE_Op *op = decoding("DecodeJpeg", &jpeg, cut);
    TFE_OpSetAttrBool(op, "try_recover_truncated", recovers);
    TFE_OpSetAttrFloat(op, "acceptable_fraction", 0.25F);
    const uint8_t *part = elements_of(keep(test_run(op)));
    assert_memory_equal(part, whole, (size_t)12 * ROW);
    assert_int_equal(part[48 * ROW - 1], recovers ? 128 : 0);
  }
}

/* Whatever the libraries warn of or fail on, nothing is printed and nothing is kept. */
static void damaged_files_fail_quietly(void **state UNUSED) {
  require("DecodeGif");
  file files[] = {encoded("EncodeJpeg", false), encoded("EncodeJpeg", true),
                  encoded("EncodePng", false), gif_of(1)};
  FILE *errors = tmpfile();
  int saved = dup(STDERR_FILENO), other_codes = 0, refusals = 0;
  dup2(fileno(errors), STDERR_FILENO);
  for (file *source = files; source < files + COUNT_OF(files); source++) {
    for (size_t i = 0; i < 2 * source->size; i += i < 100 ? 1 : 7) {
      source->bytes[i / 2] ^= 0x10;
      TFE_DeleteTensorHandle(
          test_try(decoding("DecodeImage", source, i % 2 ? i / 2 : source->size)));
      source->bytes[i / 2] ^= 0x10;
      refusals += TF_GetCode(test_status) == TF_INVALID_ARGUMENT;
      other_codes +=
          TF_GetCode(test_status) != TF_INVALID_ARGUMENT && TF_GetCode(test_status) != TF_OK;
    }
  }
  dup2(saved, STDERR_FILENO);
  close(saved);
  assert_int_equal(lseek(fileno(errors), 0, SEEK_END), 0);
  fclose(errors);
  assert_int_equal(other_codes, 0);
  assert_true(refusals > 500);
}

/* Resampling. */

static void equal_pixels_keep_their_value(void **state UNUSED) {
  uint8_t white[5 * 7 * 3];
  memset(white, 255, sizeof white);
  TFE_TensorHandle *image = keep(test_handle(TF_UINT8, DIMS(1, 5, 7, 3), white));
  TFE_TensorHandle *resized = keep(test_run(test_op(ctx, "ResizeBilinear", image, PAIR(13, 11))));
  const float *values = elements_of(resized);
  for (int64_t i = count_of(resized); i-- > 0;) assert_true(values[i] == 255);
}

static const char *const resize_ops[] = {"ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic",
                                         "ResizeArea"};

static void an_absurd_size_is_refused(void **state UNUSED) {
  TFE_TensorHandle *image = noise(TF_FLOAT, DIMS(1, 2, 2, 1));
  for (size_t i = 0; i < COUNT_OF(resize_ops); i++) {
    assert_null(test_try(test_op(ctx, resize_ops[i], image, PAIR(INT32_MAX, INT32_MAX))));
    assert_status(test_status, TF_RESOURCE_EXHAUSTED, "too large");
  }
}

static TFE_Context *context_with_threads(char threads) {
  TFE_ContextOptions *options = TFE_NewContextOptions();
  TFE_ContextOptionsSetConfig(options, (char[]){0x10, threads}, 2, test_status); /* intra-op */
  TFE_Context *made = TFE_NewContext(options, test_status);
  TFE_DeleteContextOptions(options);
  assert_ok(test_status);
  return made;
}

static void threads_change_no_bit(void **state UNUSED) {
  TFE_Context *one = context_with_threads(1), *five = context_with_threads(5);
  TFE_TensorHandle *images = noise(TF_FLOAT, DIMS(3, 90, 70, 3)), *size = PAIR(101, 150);
  for (size_t i = 0; i < COUNT_OF(resize_ops); i++) {
    TFE_TensorHandle *alone = keep(test_run(test_op(one, resize_ops[i], images, size)));
    assert_handle(keep(test_run(test_op(five, resize_ops[i], images, size))), TF_FLOAT,
                  DIMS(3, 101, 150, 3), elements_of(alone));
  }
  TFE_DeleteContext(one);
  TFE_DeleteContext(five);
}

/* Boxes. */

/* Unit squares on a grid, each with a twin that is shifted a little and has a lower score.
 * Comparing all pairs would take minutes. */
static TFE_Op *suppress_twins(const char *name, int32_t side) {
  int32_t count = 2 * side * side;
  TFE_TensorHandle *boxes = keep(test_handle(TF_FLOAT, DIMS(count, 4), NULL));
  TFE_TensorHandle *scores = noise(TF_FLOAT, DIMS(count));
  float *corners = (float *)elements_of(boxes), *values = (float *)elements_of(scores);
  for (int32_t i = 0; i < count; i++, corners += 4) {
    int32_t row = i / 2 / side, column = i / 2 % side;
    float y = 2 * (float)row + (i % 2 ? 0.125F : 0), x = 2 * (float)column;
    memcpy(corners, (float[]){y, x, y + 1, x + 1}, 4 * sizeof(float));
    values[i] = i % 2 ? values[i - 1] - 0.25F : values[i] + 1;
  }
  return test_op(ctx, name, boxes, scores, integer(count), real(0.5F), real(0.5F));
}

static void selecting_most_of_many_boxes_is_not_quadratic(void **state UNUSED) {
  int32_t side = TEST_BUILD_IS_SLOW ? 60 : 400;
  for (int is_soft = 0; is_soft < 2; is_soft++) {
    TFE_Op *op = suppress_twins(is_soft ? "NonMaxSuppressionV5" : "NonMaxSuppressionV3", side);
    if (is_soft) TFE_OpAddInput(op, real(0.1F), test_status);
    TFE_TensorHandle *selected = keep(test_run(op));
    const int32_t *indices = elements_of(selected);
    assert_int_equal(count_of(selected), side * side);
    for (int32_t i = 0; i < side * side; i++) assert_int_equal(indices[i] % 2, 0);
  }
}

static void a_box_that_is_not_finite_overlaps_nothing(void **state UNUSED) {
  TFE_TensorHandle *boxes =
      FLOATS(DIMS(4, 4), 0, 0, NAN, 1, 0, 0, 1, 1, 0, 0, INFINITY, 1, 0, 0, 1, 1);
  TFE_Op *op =
      test_op(ctx, "NonMaxSuppressionV2", boxes, FLOATS(DIMS(4), 4, 3, 2, 1), integer(4), real(0));
  assert_handle(keep(test_run(op)), TF_INT32, DIMS(3), ((int32_t[]){0, 1, 2}));
}

/* TensorFlow puts padding before scores below -1. */
static void combined_suppression_keeps_low_scores_and_the_order_of_ties(void **state UNUSED) {
  TFE_Op *op =
      test_op(ctx, "CombinedNonMaxSuppression",
              FLOATS(DIMS(1, 3, 1, 4), 0, 0, 1, 1, 0, 0, 2, 1, 5, 5, 6, 6),
              FLOATS(DIMS(1, 3, 1), -4, -4, -4), integer(3), integer(3), real(0.25F), real(-9));
  TFE_OpSetAttrBool(op, "clip_boxes", false);
  assert_handle(keep(test_run(op)), TF_FLOAT, DIMS(1, 3, 4),
                ((float[]){0, 0, 1, 1, 5, 5, 6, 6, 0, 0, 0, 0}));
}

/* Failing allocations. */

/* Each op is made anew for each run, which then meets one more failure than the last. */
static void survive(TFE_Op *(*make)(const void *arg), const void *arg) {
  for (long nth = 0;; nth++) {
    size_t kept_before = kept_count;
    TFE_Op *op = make(arg);
    if (nth > 0) test_heap_fail(nth, false);
    TFE_TensorHandle *result = test_try(op);
    bool was_refused = test_heap_heal();
    assert_int_equal(TF_GetCode(test_status),
                     result || !was_refused ? TF_OK : TF_RESOURCE_EXHAUSTED);
    TFE_DeleteTensorHandle(result);
    while (kept_count > kept_before) TFE_DeleteTensorHandle(kept[--kept_count]);
    if (nth > 0 && !was_refused) return;
  }
}

static TFE_Op *make_resize(const void *name) {
  return test_op(ctx, name, noise(TF_FLOAT, DIMS(1, 9, 200, 3)), PAIR(5, 300));
}

static TFE_Op *make_soft_suppression(const void *arg UNUSED) {
  TFE_Op *op = suppress_twins("NonMaxSuppressionV5", 25);
  TFE_OpAddInput(op, real(0.1F), test_status);
  return op;
}

static TFE_Op *make_combined(const void *arg UNUSED) {
  return test_op(ctx, "CombinedNonMaxSuppression", noise(TF_FLOAT, DIMS(1, 2, 1, 4)),
                 noise(TF_FLOAT, DIMS(1, 2, 2)), integer(2), integer(2), real(1), real(0));
}

static TFE_Op *make_encoding(const void *name) {
  return test_op(ctx, name, noise(TF_UINT8, DIMS(40, 40, 3)));
}

static TFE_Op *make_decoding(const void *source) {
  return decoding("DecodeImage", source, ((const file *)source)->size);
}

static void allocations_may_fail(void **state UNUSED) {
  require("DecodeGif");
  file files[] = {encoded("EncodeJpeg", true), encoded("EncodePng", false), gif_of(1)};
  test_heap_usage warm = {0};
  for (int round = 0; round < 2; round++) {
    warm = test_heap_in_use();
    for (size_t i = 0; i < COUNT_OF(resize_ops); i++) survive(make_resize, resize_ops[i]);
    for (size_t i = 0; i < COUNT_OF(files); i++) survive(make_decoding, &files[i]);
    survive(make_soft_suppression, NULL);
    survive(make_combined, NULL);
    survive(make_encoding, "EncodeJpeg");
    survive(make_encoding, "EncodePng");
  }
  assert_int_equal(test_heap_in_use().blocks, warm.blocks);
}

/* An absent library. The loader takes the first file of the name that it finds, so an empty one
 * hides the real one. It reads its path only when a program starts. */

static int run_without_giflib(void) {
  file gif = gif_of(1);
  assert_status(test_can_run("DecodeGif", 0, "CPU"), TF_NOT_FOUND, "install libgif");
  TF_AttrBuilder *builder = TF_NewAttrBuilder("DecodeGif");
  opyard_verdict *verdict;
  opyard_attr_builder_check(builder, "", NULL, NULL, 0, &verdict, test_status);
  assert_status(test_status, TF_NOT_FOUND, "install libgif");
  assert_int_equal(opyard_verdict_cause(verdict), OPYARD_CAUSE_KERNEL);
  opyard_verdict_delete(verdict);
  TF_DeleteAttrBuilder(builder);
  assert_ok(test_can_run("DecodeImage", 0, "CPU"));
  assert_null(test_try(decoding("DecodeImage", &gif, gif.size)));
  assert_status(test_status, TF_NOT_FOUND, "install libgif");
  return 0;
}

static char folder[] = "/tmp/opyard-image-XXXXXX";

static void start_without_giflib(void) {
  setenv("LD_LIBRARY_PATH", folder, true);
  execl("/proc/self/exe", "test", "--without-giflib", NULL);
  fail();
}

static void an_absent_library_is_named(void **state UNUSED) {
  require("DecodeImage");
  char path[sizeof folder + 16];
  assert_non_null(mkdtemp(folder));
  snprintf(path, sizeof path, "%s/libgif.so.7", folder);
  close(creat(path, 0600));
  test_in_child(start_without_giflib);
  unlink(path);
  rmdir(folder);
}

#define TEST(name) cmocka_unit_test_teardown(name, forget_handles)

int main(int count, char **arguments UNUSED) {
  const struct CMUnitTest tests[] = {
      TEST(an_absent_library_is_named),
      TEST(a_jpeg_of_absurd_size_is_refused),
      TEST(a_jpeg_of_very_many_scans_is_refused),
      TEST(a_png_of_absurd_size_is_refused),
      TEST(a_gif_of_absurd_size_is_refused),
      TEST(a_top_down_bmp_can_be_widened),
      TEST(a_cut_jpeg_can_keep_its_first_rows),
      TEST(damaged_files_fail_quietly),
      TEST(allocations_may_fail),
      TEST(equal_pixels_keep_their_value),
      TEST(an_absurd_size_is_refused),
      TEST(threads_change_no_bit),
      TEST(selecting_most_of_many_boxes_is_not_quadratic),
      TEST(a_box_that_is_not_finite_overlaps_nothing),
      TEST(combined_suppression_keeps_low_scores_and_the_order_of_ties),
  };
  test_heap_install();
  ctx = test_context(1);
  int failures = count > 1 ? run_without_giflib() : cmocka_run_group_tests(tests, NULL, NULL);
  TFE_DeleteContext(ctx);
  return failures;
}
