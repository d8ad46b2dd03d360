/* run_saved_model MODEL
 *
 * Runs a SavedModel on each of its examples and prints the largest error, over the largest of
 * TensorFlow's outputs. Fails if that is above the tolerance. */
#include <stdio.h>
#include <string.h>

#include "runner.h"

/* The second pass meets whatever the first has left in the session: plans, buffers and packed
 * weights for other shapes. */
enum { PASSES = 2 };

int main(int argc, char **argv) {
  if (argc != 2) example_fail("usage: %s MODEL", argv[0]);
  char *model = argv[1];
  for (size_t end = strlen(model); end > 1 && model[end - 1] == '/';) model[--end] = '\0';
  example sample;
  if (!example_read(model, 0, &sample)) example_fail("%s.examples holds no example 0", model);
  runner saved = runner_load_saved(model, &sample);
  example_clear(&sample);

  double largest = 0;
  for (int pass = 1; pass <= (example_has_state(model) ? 1 : PASSES); pass++) {
    for (int number = 0; example_read(model, number, &sample); number++) {
      runner_prepare(&saved, &sample);
      double error = runner_run(&saved, &sample);
      if (error > EXAMPLE_TOLERANCE)
        example_fail("%.1e in example %d, pass %d, is above %.0e", error, number, pass,
                     EXAMPLE_TOLERANCE);
      if (error > largest) largest = error;
      example_clear(&sample);
    }
  }
  runner_close(&saved);
  printf("%.1e\n", largest);
  return 0;
}
