/* Every table of built-in ops, by family. See ops/family.h. */
TABLE(array_join_ops)
