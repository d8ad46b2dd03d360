/* Every table of built-in ops, by family. See ops/family.h. */
TABLE(array_join_ops)
TABLE(state_collective_ops)
TABLE(state_variable_ops)
TABLE(list_item_ops)
TABLE(list_stack_ops)
TABLE(list_unstack_ops)
