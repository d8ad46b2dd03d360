#include "graph/exec/program.h"

#include "graph/partition/compiled.h"

static void destroy_site(call_site *site) {
  device_name_release(site->terms.request);
  for (uint32_t i = 0; i < site->function_count; i++) attr_release(site->functions[i]);
  for (uint32_t i = 0; site->constants && i < site->terms.count; i++)
    tensor_clear(&site->constants[i]);
}

static void delete_one(program *self) {
  for (uint32_t i = 0; i < self->constant_count; i++) tensor_clear(&self->constants[i].tensor);
  for (call_site *site = self->sites; site; site = site->next) destroy_site(site);
  while (self->plan_count) cached_plan_release(self->plans[--self->plan_count]);
  mem_free((void *)self->plans);
  while (self->partition_count)
    compiled_partition_release(self->partitions[--self->partition_count]);
  mem_free((void *)self->partitions);
  mem_free(self->steps);
  mem_free(self->operands);
  mem_free(self->constants);
  arena_destroy(&self->memory);
  mem_free(self);
}

void program_delete(program *self) {
  for (program *next; self; self = next) {
    next = self->next_part;
    delete_one(self);
  }
}

void program_name_node(TF_Status *status, const char *node, const char *function) {
  if (function)
    status_prefix(status, "node %s in function %s: ", QUOTED(node), QUOTED(function));
  else
    status_prefix(status, "node %s: ", QUOTED(node));
}
