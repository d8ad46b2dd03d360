/* Every table of built-in ops, by family. See ops/family.h. */
TABLE(array_join_ops)
TABLE(state_collective_ops)
TABLE(state_variable_ops)
