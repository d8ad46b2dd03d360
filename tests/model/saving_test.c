/* Whatever interrupts a save, the prefix names a whole checkpoint. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "core/tstring.h"
#include "model/checkpoint/single_file.h"
#include "model/checkpoint/writer.h"
#include "tests/support/heap.h"
#include "tests/support/model_files.h"
#include "tests/support/process.h"

enum { LENGTH = 70000 }; /* of each tensor: more than is gathered for one write */

/* Every call that changes the disk is a step. This program's versions stand in for libc's. */
static long steps_left = -1; /* until one goes wrong; negative for never */
static bool crashes, has_no_links;

static bool step_fails(void) {
  if (steps_left < 0 || steps_left-- > 0) return false;
  if (crashes) _exit(0);
  errno = ENOSPC;
  return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved names */
int fsync(int file UNUSED) { return step_fails() ? -1 : 0; }

int rename(const char *from, const char *to) {
  return step_fails() ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int link(const char *from, const char *to) {
  return step_fails() || has_no_links ? -1 : linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

/* A merge makes its result's folder after it has read its sources' indexes. */
static void (*before_mkdir)(void);

int mkdir(const char *path, mode_t mode) {
  if (before_mkdir) before_mkdir();
  return mkdirat(AT_FDCWD, path, mode);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* Saves one tensor, all of whose elements are `version`. */
static TF_Code save(const char *prefix, const char *name, int32_t version) {
  static int32_t values[LENGTH] __attribute__((aligned(64)));
  for (int i = 0; i < LENGTH; i++) values[i] = version;
  TF_Tensor *tensor;
  RETRY_IF_NULL(
      tensor = TF_NewTensor(TF_INT32, &(int64_t){LENGTH}, 1, values, sizeof values, NULL, NULL));
  checkpoint_writer writer;
  status_clear(test_status);
  TF_Code code = checkpoint_writer_open(&writer, prefix, test_status);
  if (code == TF_OK)
    code = checkpoint_writer_add(&writer, wire_of_string(name), tensor, NULL, test_status);
  if (code == TF_OK) code = checkpoint_writer_commit(&writer, test_status);
  checkpoint_writer_destroy(&writer);
  TF_DeleteTensor(tensor);
  return code;
}

static int32_t version_of(const char *prefix, const char *name) {
  TF_CheckpointReader *reader = TF_NewCheckpointReader(prefix, test_status);
  assert_ok(test_status);
  TF_Tensor *tensor = TF_CheckpointReaderGetTensor(reader, name, test_status);
  assert_ok(test_status);
  int32_t version = *(const int32_t *)TF_TensorData(tensor);
  TF_DeleteTensor(tensor);
  TF_DeleteCheckpointReader(reader);
  return version;
}

static size_t count_files(const char *pattern) {
  glob_t found;
  if (glob(pattern, 0, NULL, &found) != 0) return 0;
  size_t count = found.gl_pathc;
  globfree(&found);
  return count;
}

/* As TensorFlow's savers do it. */
static TF_Code save_in_parts(int32_t version) {
  STATUS_RETURN_IF_ERROR(save("part0", "a", version));
  STATUS_RETURN_IF_ERROR(save("part1", "b", version));
  return checkpoint_merge((const char *[]){"part0", "part1"}, 2, "c", test_status);
}

enum { MOST_STEPS = 40 }; /* more than save_in_parts takes */

static void a_full_disk_leaves_a_whole_checkpoint(void **state UNUSED) {
  int failures = 0;
  for (long step = 0; step <= MOST_STEPS; step++) {
    assert_int_equal(save_in_parts(1), TF_OK);
    steps_left = step;
    TF_Code code = save_in_parts(2);
    assert_true(step < MOST_STEPS || steps_left >= 0);
    steps_left = -1;
    if (code != TF_OK) assert_status(test_status, TF_RESOURCE_EXHAUSTED, "cannot write");
    failures += code != TF_OK;
    assert_int_equal(version_of("c", "a"), code == TF_OK ? 2 : 1);
    assert_int_equal(version_of("c", "b"), code == TF_OK ? 2 : 1);
    assert_int_equal(count_files("c.*"), 3);
    assert_int_equal(count_files(".opyard*"), 0);
  }
  assert_true(failures > 10);
}

static long crash_step;

static void save_and_crash(void) {
  crashes = true;
  steps_left = crash_step;
  save_in_parts(2);
}

static void a_crash_leaves_a_whole_checkpoint(void **state UNUSED) {
  int32_t latest = 1;
  for (crash_step = 0; crash_step <= MOST_STEPS; crash_step++) {
    for (int i = 0; i < 2; i++) assert_int_equal(save_in_parts(1), TF_OK);
    assert_int_equal(count_files("c.data-*-of-00002"), 2);
    test_in_child(save_and_crash);
    assert_true(version_of("c", "a") >= latest);
    assert_int_equal(latest = version_of("c", "a"), version_of("c", "b"));
  }
  assert_int_equal(latest, 2);
}

static void works_without_links(void **state UNUSED) {
  has_no_links = true;
  for (int32_t version = 1; version <= 4; version++) {
    assert_int_equal(save("fat", "a", version), TF_OK);
    assert_int_equal(version_of("fat", "a"), version);
    assert_int_equal(count_files("fat.*"), 2);
  }
  has_no_links = false;
}

static void refuses_to_merge_into_a_source(void **state UNUSED) {
  assert_int_equal(save("own", "a", 7), TF_OK);
  checkpoint_merge((const char *[]){"./own"}, 1, "own", test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "into itself");
  assert_int_equal(version_of("own", "a"), 7);
}

static pthread_t rival;
static bool rival_has_ended;

static void *save_as_rival(void *unused) {
  save("shared", "a", 2);
  return unused;
}

/* The rival should have to wait, so this does not wait long for it. */
static void give_rival_a_chance(void) {
  assert_int_equal(pthread_create(&rival, NULL, save_as_rival, NULL), 0);
  rival_has_ended = pthread_timedjoin_np(rival, NULL, &(struct timespec){time(NULL) + 1, 0}) == 0;
}

/* Two runs of a model's saver write their parts under the same name. */
static void a_merge_is_not_disturbed_by_another_save(void **state UNUSED) {
  assert_int_equal(save("shared", "a", 1), TF_OK);
  before_mkdir = give_rival_a_chance;
  TF_Code code = checkpoint_merge((const char *[]){"shared"}, 1, "merged/c", NULL);
  before_mkdir = NULL;
  if (!rival_has_ended) pthread_join(rival, NULL);
  assert_int_equal(code, TF_OK);
  assert_int_equal(version_of("merged/c", "a"), 1);
  assert_int_equal(version_of("shared", "a"), 2);
}

static void keeps_permissions(void **state UNUSED) {
  struct stat info;
  assert_int_equal(save("secret", "a", 1), TF_OK);
  assert_int_equal(chmod("secret.data-00000-of-00001", 0600), 0);
  assert_int_equal(save("secret", "a", 2), TF_OK);
  assert_int_equal(stat("secret.data-00000-of-00001", &info), 0);
  assert_int_equal(info.st_mode & ACCESSPERMS, 0600);
}

static void an_index_can_have_many_blocks(void **state UNUSED) {
  enum { COUNT = 9000 };
  TF_Tensor *tensor = TF_AllocateTensor(TF_INT32, NULL, 0, sizeof(int32_t));
  checkpoint_writer writer;
  char name[64];
  assert_int_equal(checkpoint_writer_open(&writer, "many", test_status), TF_OK);
  for (int32_t i = 0; i < COUNT; i++) {
    *(int32_t *)TF_TensorData(tensor) = i;
    snprintf(name, sizeof name, "%d/a rather long name, as those of layers are", i);
    assert_int_equal(checkpoint_writer_add(&writer, wire_of_string(name), tensor, NULL, NULL),
                     TF_OK);
  }
  assert_int_equal(checkpoint_writer_commit(&writer, test_status), TF_OK);
  checkpoint_writer_destroy(&writer);
  TF_DeleteTensor(tensor);
  assert_int_equal(version_of("many", name), COUNT - 1);
}

static void save_with_retries(void) { RETRY(save_in_parts(3)); }

static void survives_without_memory(void **state UNUSED) {
  assert_true(test_fail_each_allocation(save_with_retries, false) > 10);
  assert_int_equal(version_of("c", "b"), 3);
}

/* The first tensor fills a block, and its elements are stored wider than they are. */
static TF_Code save_single_file(const char *second_name, int16_t version) {
  enum { COUNT = 2 };
  TF_Tensor *names, *tensors[COUNT];
  RETRY_IF_NULL(names =
                    TF_AllocateTensor(TF_STRING, &(int64_t){COUNT}, 1, COUNT * sizeof(TF_TString)));
  for (int i = 0; i < COUNT; i++) {
    const char *name = i ? second_name : "a";
    TF_TString *string = (TF_TString *)TF_TensorData(names) + i;
    TF_StringInit(string);
    assert_true(tstring_assign(string, name, strlen(name)));
    int64_t length = i ? 1 : LENGTH;
    RETRY_IF_NULL(tensors[i] =
                      TF_AllocateTensor(TF_INT16, &length, 1, (size_t)length * sizeof version));
    for (int k = 0; k < length; k++) ((int16_t *)TF_TensorData(tensors[i]))[k] = version;
  }
  status_clear(test_status);
  TF_Code code = single_file_write("single", names, tensors, test_status);
  for (int i = 0; i < COUNT; i++) TF_DeleteTensor(tensors[i]);
  TF_DeleteTensor(names);
  return code;
}

static TF_Code read_single_file(const char *name, int16_t version) {
  TF_Tensor tensor = {0};
  status_clear(test_status);
  TF_Code code = single_file_read("single", wire_of_string(name), TF_INT16, &tensor, test_status);
  if (code == TF_OK) assert_int_equal(((int16_t *)tensor_data(&tensor))[tensor.count - 1], version);
  tensor_clear(&tensor);
  return code;
}

static void use_single_file_with_retries(void) {
  RETRY(save_single_file("b", -5));
  RETRY(read_single_file("a", -5));
  RETRY(read_single_file("b", -5));
}

static void a_single_file_outlasts_failures(void **state UNUSED) {
  assert_true(test_fail_each_allocation(use_single_file_with_retries, false) > 10);
  assert_int_equal(save_single_file("a", -6), TF_INVALID_ARGUMENT);
  steps_left = 0;
  crashes = false;
  assert_int_equal(save_single_file("b", -6), TF_RESOURCE_EXHAUSTED);
  assert_int_equal(read_single_file("b", -5), TF_OK);
}

static void only_a_tensors_own_block_is_read(void **state UNUSED) {
  assert_int_equal(save_single_file("b", -5), TF_OK);
  struct stat info;
  int file = open("single", O_WRONLY);
  assert_int_equal(fstat(file, &info), 0);
  /* The last block of rows is small, and ends about 110 bytes before the file does. */
  assert_int_equal(pwrite(file, "!", 1, info.st_size - 125), 1);
  close(file);
  assert_int_equal(read_single_file("a", -5), TF_OK);
  assert_int_equal(read_single_file("b", -5), TF_DATA_LOSS);
}

int main(void) {
  test_heap_install();
  files_enter_scratch_folder();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_full_disk_leaves_a_whole_checkpoint),
      cmocka_unit_test(a_crash_leaves_a_whole_checkpoint),
      cmocka_unit_test(works_without_links),
      cmocka_unit_test(refuses_to_merge_into_a_source),
      cmocka_unit_test(a_merge_is_not_disturbed_by_another_save),
      cmocka_unit_test(keeps_permissions),
      cmocka_unit_test(an_index_can_have_many_blocks),
      cmocka_unit_test(survives_without_memory),
      cmocka_unit_test(a_single_file_outlasts_failures),
      cmocka_unit_test(only_a_tensors_own_block_is_read),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
