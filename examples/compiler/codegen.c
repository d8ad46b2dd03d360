#include "codegen.h"

#include <math.h>
#include <string.h>

#include "operations.h"

enum { LANES = 16, MAX_VALUES = MAX_OPERANDS + MAX_NEST_NODES };

/* The arrays are by nest_find. */
typedef struct generator {
  const loop_nest *nest;
  LLVMBuilderRef builder;
  LLVMContextRef context;
  LLVMTypeRef real, index;
  LLVMValueRef widths[MAX_VALUES];
  /* Whether an operand whose width was open has turned out to broadcast. Then no vector is used. */
  LLVMValueRef has_narrow_operand;
  /* In the current row: where it is in each operand, and the result of each reduction. */
  LLVMValueRef rows[MAX_OPERANDS], reduced[MAX_VALUES];
  /* In the current loop over the columns. */
  LLVMValueRef column, elements[MAX_VALUES];
  unsigned lanes;
} generator;

static LLVMValueRef number(const generator *self, int64_t value) {
  return LLVMConstInt(self->index, (unsigned long long)value, true);
}

static LLVMValueRef is_one(const generator *self, LLVMValueRef width) {
  return LLVMBuildICmp(self->builder, LLVMIntEQ, width, number(self, 1), "");
}

static LLVMValueRef advance(const generator *self, LLVMValueRef floats, LLVMValueRef count) {
  return LLVMBuildGEP2(self->builder, self->real, floats, &count, 1, "");
}

/* Loops */

/* It can carry a total from each turn to the next, and out. */
typedef struct loop {
  LLVMBasicBlockRef head, exit;
  LLVMValueRef index, total;
} loop;

static loop open_loop(const generator *self, LLVMValueRef begin, LLVMValueRef end,
                      LLVMValueRef total) {
  LLVMBasicBlockRef before = LLVMGetInsertBlock(self->builder);
  LLVMValueRef function = LLVMGetBasicBlockParent(before);
  loop opened = {.head = LLVMAppendBasicBlockInContext(self->context, function, "head")};
  LLVMBasicBlockRef body = LLVMAppendBasicBlockInContext(self->context, function, "body");
  opened.exit = LLVMAppendBasicBlockInContext(self->context, function, "exit");
  LLVMBuildBr(self->builder, opened.head);
  LLVMPositionBuilderAtEnd(self->builder, opened.head);
  LLVMAddIncoming(opened.index = LLVMBuildPhi(self->builder, self->index, ""), &begin, &before, 1);
  if (total) {
    opened.total = LLVMBuildPhi(self->builder, LLVMTypeOf(total), "");
    LLVMAddIncoming(opened.total, &total, &before, 1);
  }
  LLVMValueRef goes_on = LLVMBuildICmp(self->builder, LLVMIntSLT, opened.index, end, "");
  LLVMBuildCondBr(self->builder, goes_on, body, opened.exit);
  LLVMPositionBuilderAtEnd(self->builder, body);
  return opened;
}

static void close_loop(const generator *self, loop opened, unsigned step, LLVMValueRef total) {
  LLVMBasicBlockRef last = LLVMGetInsertBlock(self->builder);
  LLVMValueRef next = LLVMBuildNSWAdd(self->builder, opened.index, number(self, step), "");
  LLVMAddIncoming(opened.index, &next, &last, 1);
  if (total) LLVMAddIncoming(opened.total, &total, &last, 1);
  LLVMBuildBr(self->builder, opened.head);
  LLVMPositionBuilderAtEnd(self->builder, opened.exit);
}

/* Opens the loop over a row's whole vectors or, for one lane, over the rest. */
static loop open_columns(generator *self, LLVMValueRef width, unsigned lanes, LLVMValueRef total) {
  LLVMValueRef zero = number(self, 0);
  LLVMValueRef whole = LLVMBuildAnd(self->builder, width, number(self, -LANES), "");
  whole = LLVMBuildSelect(self->builder, self->has_narrow_operand, zero, whole, "");
  loop opened =
      lanes > 1 ? open_loop(self, zero, whole, total) : open_loop(self, whole, width, total);
  self->column = opened.index;
  self->lanes = lanes;
  memset((void *)self->elements, 0, sizeof self->elements);
  return opened;
}

/* Elements. They are vectors, even with one lane. */

/* Lanes `first`, `first + step` and so on. */
static LLVMValueRef pick(const generator *self, LLVMValueRef from, unsigned first, unsigned step,
                         unsigned lanes) {
  LLVMValueRef mask[LANES];
  for (unsigned i = 0; i < lanes; i++)
    mask[i] = LLVMConstInt(LLVMInt32TypeInContext(self->context), first + i * step, false);
  return LLVMBuildShuffleVector(self->builder, from, from, LLVMConstVector(mask, lanes), "");
}

static LLVMValueRef vector_at(const generator *self, LLVMValueRef row, LLVMValueRef column,
                              unsigned lanes) {
  LLVMTypeRef pointer = LLVMPointerType(LLVMVectorType(self->real, lanes), 0);
  return LLVMBuildPointerCast(self->builder, advance(self, row, column), pointer, "");
}

static LLVMValueRef load(const generator *self, LLVMValueRef row, LLVMValueRef column,
                         unsigned lanes) {
  LLVMValueRef loaded = LLVMBuildLoad2(self->builder, LLVMVectorType(self->real, lanes),
                                       vector_at(self, row, column, lanes), "");
  LLVMSetAlignment(loaded, sizeof(float));
  return loaded;
}

/* -1 if it is not known until the code runs. */
static int64_t known_width(const opyard_graph_value *value) {
  return value->rank < 0 ? -1 : value->rank == 0 ? 1 : value->dims[value->rank - 1];
}

static LLVMValueRef load_operand(const generator *self, int index) {
  LLVMValueRef row = self->rows[index], zero = number(self, 0), column = self->column;
  if (known_width(self->nest->operands[index].value) == 1)
    return pick(self, load(self, row, zero, 1), 0, 0, self->lanes);
  if (self->lanes == 1)
    column = LLVMBuildSelect(self->builder, is_one(self, self->widths[index]), zero, column, "");
  return load(self, row, column, self->lanes);
}

/* A value at the current column. LLVM moves out of the loop what is the same at every column. */
static LLVMValueRef element(generator *self, const opyard_graph_value *value) {
  int index = nest_find(self->nest, value);
  LLVMValueRef *result = &self->elements[index];
  if (*result) return *result;
  if (index < self->nest->operand_count) return *result = load_operand(self, index);
  operation kind = operation_of(value->maker->op);
  if (operation_reduces(kind)) return *result = pick(self, self->reduced[index], 0, 0, self->lanes);
  LLVMValueRef x = element(self, value->maker->inputs[0]);
  LLVMValueRef y = operation_arity(kind) == 2 ? element(self, value->maker->inputs[1]) : NULL;
  return *result = operation_emit(self->builder, kind, x, y);
}

/* Rows */

static LLVMValueRef width_of(const generator *self, const opyard_graph_value *value) {
  return self->widths[nest_find(self->nest, value)];
}

static LLVMValueRef accumulate(generator *self, const opyard_node *node, LLVMValueRef total) {
  LLVMTypeRef type = LLVMTypeOf(total);
  loop columns =
      open_columns(self, width_of(self, node->inputs[0]), LLVMGetVectorSize(type), total);
  LLVMValueRef term = LLVMBuildFPExt(self->builder, element(self, node->inputs[0]), type, "");
  total = operation_emit(self->builder, operation_of(node->op), columns.total, term);
  close_loop(self, columns, self->lanes, total);
  return columns.total;
}

/* In doubles, so that the sum of a long row keeps its digits. */
static LLVMValueRef reduce_row(generator *self, const opyard_node *node) {
  operation kind = operation_of(node->op);
  LLVMTypeRef wide = LLVMDoubleTypeInContext(self->context);
  LLVMValueRef total = LLVMConstReal(LLVMVectorType(wide, LANES), kind == MAX ? -INFINITY : 0);
  total = accumulate(self, node, total);
  for (unsigned lanes = LANES / 2; lanes; lanes /= 2)
    total = operation_emit(self->builder, kind, pick(self, total, 0, 1, lanes),
                           pick(self, total, lanes, 1, lanes));
  total = accumulate(self, node, total);
  if (kind == MEAN) {
    LLVMValueRef count = LLVMBuildSIToFP(self->builder, width_of(self, node->inputs[0]), wide, "");
    count = LLVMBuildBitCast(self->builder, count, LLVMTypeOf(total), "");
    total = LLVMBuildFDiv(self->builder, total, count, "");
  }
  return LLVMBuildFPTrunc(self->builder, total, LLVMVectorType(self->real, 1), "");
}

static void store_row(generator *self, const opyard_graph_value *result, LLVMValueRef row,
                      unsigned lanes) {
  loop columns = open_columns(self, width_of(self, result), lanes, NULL);
  LLVMValueRef address = vector_at(self, row, self->column, lanes);
  LLVMSetAlignment(LLVMBuildStore(self->builder, element(self, result), address), sizeof(float));
  close_loop(self, columns, lanes, NULL);
}

/* The function */

enum { FIRST, WIDTH, STRIDE }; /* the members of operand_rows */

static LLVMTypeRef operand_type(const generator *self) {
  LLVMTypeRef members[] = {LLVMPointerType(self->real, 0), self->index, self->index};
  return LLVMStructTypeInContext(self->context, members, 3, false);
}

static LLVMValueRef read_member(const generator *self, LLVMValueRef operands, int index,
                                unsigned member) {
  LLVMTypeRef type = operand_type(self);
  LLVMValueRef at = number(self, index);
  LLVMValueRef record = LLVMBuildGEP2(self->builder, type, operands, &at, 1, "");
  return LLVMBuildLoad2(self->builder, LLVMStructGetTypeAtIndex(type, member),
                        LLVMBuildStructGEP2(self->builder, type, record, member, ""), "");
}

static LLVMValueRef result_width(const generator *self, const opyard_node *node) {
  operation kind = operation_of(node->op);
  if (operation_reduces(kind)) return number(self, 1);
  LLVMValueRef x = width_of(self, node->inputs[0]);
  LLVMValueRef y = width_of(self, node->inputs[operation_arity(kind) - 1]);
  return LLVMBuildSelect(self->builder, is_one(self, x), y, x, "");
}

/* A width that the partition knows becomes a constant, and so do the bounds of its loops. */
static void find_widths(generator *self, LLVMValueRef operands) {
  const loop_nest *nest = self->nest;
  self->has_narrow_operand = LLVMConstNull(LLVMInt1TypeInContext(self->context));
  for (int i = 0; i < nest->operand_count; i++) {
    int64_t known = known_width(nest->operands[i].value);
    self->widths[i] = known < 0 ? read_member(self, operands, i, WIDTH) : number(self, known);
    if (known < 0)
      self->has_narrow_operand =
          LLVMBuildOr(self->builder, self->has_narrow_operand, is_one(self, self->widths[i]), "");
  }
  for (int i = 0; i < nest->node_count; i++) {
    int64_t known = known_width(nest->nodes[i]->outputs[0]);
    self->widths[nest->operand_count + i] =
        known < 0 ? result_width(self, nest->nodes[i]) : number(self, known);
  }
}

static void emit_rows(generator *self, LLVMValueRef operands, LLVMValueRef output,
                      LLVMValueRef row_count) {
  const loop_nest *nest = self->nest;
  loop rows = open_loop(self, number(self, 0), row_count, NULL);
  for (int i = 0; i < nest->operand_count; i++) {
    LLVMValueRef stride = read_member(self, operands, i, STRIDE);
    self->rows[i] = advance(self, read_member(self, operands, i, FIRST),
                            LLVMBuildMul(self->builder, rows.index, stride, ""));
  }
  for (int i = 0; i < nest->node_count; i++)
    if (operation_reduces(operation_of(nest->nodes[i]->op)))
      self->reduced[nest->operand_count + i] = reduce_row(self, nest->nodes[i]);
  const opyard_graph_value *result = nest->nodes[nest->node_count - 1]->outputs[0];
  LLVMValueRef row =
      advance(self, output, LLVMBuildMul(self->builder, rows.index, width_of(self, result), ""));
  store_row(self, result, row, LANES);
  store_row(self, result, row, 1);
  close_loop(self, rows, 1, NULL);
}

static LLVMAttributeRef attribute(LLVMContextRef context, const char *name) {
  return LLVMCreateEnumAttribute(context, LLVMGetEnumAttributeKindForName(name, strlen(name)), 0);
}

void codegen_add_nest(LLVMModuleRef module, const loop_nest *nest) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  generator self = {nest, LLVMCreateBuilderInContext(context), context,
                    .real = LLVMFloatTypeInContext(context),
                    .index = LLVMInt64TypeInContext(context)};
  LLVMTypeRef parameters[] = {LLVMPointerType(operand_type(&self), 0),
                              LLVMPointerType(self.real, 0), self.index};
  LLVMValueRef function = LLVMAddFunction(
      module, nest->name, LLVMFunctionType(LLVMVoidTypeInContext(context), parameters, 3, false));
  LLVMAddAttributeAtIndex(function, 2, attribute(context, "noalias")); /* the output */
  LLVMPositionBuilderAtEnd(self.builder, LLVMAppendBasicBlockInContext(context, function, "entry"));
  find_widths(&self, LLVMGetParam(function, 0));
  emit_rows(&self, LLVMGetParam(function, 0), LLVMGetParam(function, 1), LLVMGetParam(function, 2));
  LLVMBuildRetVoid(self.builder);
  LLVMDisposeBuilder(self.builder);
}
