/* What attributes make of an op's definition: how many tensors it takes and gives, and their types.
 */
#ifndef OPYARD_ATTRS_SIGNATURE_H
#define OPYARD_ATTRS_SIGNATURE_H

#include "registry/op_def.h"

/* On each side of one op. */
enum { SIGNATURE_MAX_TENSORS = 1 << 20 };

/* Whether each attribute is one of the op's, or an internal one, whose name starts with "_". */
static inline bool signature_declares_all(const op_def *def, const attr_set *attrs) {
  for (uint32_t i = 0; i < attrs->count; i++)
    if (!op_def_find_attr(def, attrs->entries[i].name) && attrs->entries[i].name[0] != '_')
      return false;
  return true;
}

/* TF_INVALID_ARGUMENT if an attribute would get its default only because its name was misspelt. */
TF_Code signature_check_spelling(const op_def *def, const attr_set *attrs, TF_Status *status);

/* Checks that each attribute of the definition has a fitting value or a default, and then the
 * spelling. Others are ignored. Errors: TF_NOT_FOUND if one that an argument depends on is missing;
 * else TF_INVALID_ARGUMENT. */
TF_Code signature_validate(const op_def *def, const attr_set *attrs, TF_Status *status);
/* The attribute that it blames, or NULL. A missing one that an argument depends on comes first. */
const op_attr *signature_invalid_attr(const op_def *def, const attr_set *attrs);

/* Initializes `out`, which the caller destroys whatever the outcome, to `attrs` and the defaults
 * that they lack. `def` may be NULL. */
TF_Code signature_complete(const op_def *def, const attr_set *attrs, attr_set *out,
                           TF_Status *status);
/* The same for attributes that have yet to be validated. One that is misspelt stays unset, since
 * its default would hide the mistake. */
TF_Code signature_complete_unchecked(const op_def *def, const attr_set *attrs, attr_set *out,
                                     TF_Status *status);

/* How many tensors `count` consecutive arguments stand for.
 * Errors: TF_NOT_FOUND if an attribute that decides this is missing; TF_INVALID_ARGUMENT. */
TF_Code signature_count(const op_def *def, const attr_set *attrs, const op_arg *args, int count,
                        int *out_tensors, TF_Status *status);

/* What signature_dtype needs, for arguments that may not fit their definition, as a function's. */
TF_Code signature_check_types(const op_arg *args, int count, const attr_set *attrs,
                              TF_Status *status);

/* The dtype of an argument's tensor number `index`. The attributes must have been validated. */
TF_DataType signature_dtype(const op_def *def, const attr_set *attrs, const op_arg *arg, int index);

/* The tensors [*out_start, *out_stop) of the argument called `name`; TF_INVALID_ARGUMENT if none
 * is. */
TF_Code signature_range(const op_def *def, const attr_set *attrs, const op_arg *args, int count,
                        const char *name, int *out_start, int *out_stop, TF_Status *status);

/* Sets the attributes that follow from giving a list argument tensors of these types. */
TF_Code signature_infer_from_list(const op_def *def, const op_arg *arg, const TF_DataType *dtypes,
                                  int count, attr_set *attrs, TF_Status *status);

#endif
