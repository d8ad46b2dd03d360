/* Finding which of an op's attributes or arguments a misspelt name was meant to be. */
#ifndef OPYARD_REGISTRY_SPELLING_H
#define OPYARD_REGISTRY_SPELLING_H

#include "core/spelling.h"
#include "registry/op_def.h"

/* The attribute, or the argument, of `def` that `name` is close to; or NULL. */
const char *spelling_closest_attr(const op_def *def, const char *name);
const char *spelling_closest_arg(const op_def *def, const char *name);

/* The name in `attrs` that `def` lacks and that was probably meant to be `wanted`, or NULL. */
const char *spelling_stray_attr(const op_def *def, const attr_set *attrs, interned wanted);
/* Goes on after "attribute ... is not set", if `attrs` has a misspelling of it. */
void spelling_point_out_stray(text *out, const op_def *def, const attr_set *attrs,
                              interned missing);

/* The name in `attrs` that is so plainly a misspelling of `attr` that ignoring it, and computing
 * with the default, would be a wrong result; or NULL. `attr` must be unset and have a default. The
 * name must be none of the op's, and differ only in case. One edit counts too if `attr`'s name is
 * not short and the value would fit it, which tells a "shape" from a "Tshape". */
const char *spelling_misspelling_of(const op_def *def, const attr_set *attrs, const op_attr *attr);

#endif
