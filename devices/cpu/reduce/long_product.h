/* Multiplying many doubles, with a rounding error that does not grow with their number.
 *
 * Each plain multiplication adds a rounding error, and no order of them makes those cancel. So a
 * product is kept as `high + low`, where `low` is what `high` has rounded off. Narrower floats need
 * none of this: they are multiplied as doubles. */
#ifndef OPYARD_DEVICES_CPU_REDUCE_LONG_PRODUCT_H
#define OPYARD_DEVICES_CPU_REDUCE_LONG_PRODUCT_H

#include "devices/cpu/cast.h"
#include "devices/cpu/reduce/reducers.h"

typedef struct long_product {
  double high, low;
} long_product;

extern const reducer long_product_reducer;
extern const cast long_product_from_double, long_product_to_double;

#endif
