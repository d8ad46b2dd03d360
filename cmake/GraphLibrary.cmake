# libopyard_graph: graphs and models, for a host that brings its own kernels. It compiles ops/ once
# more, so that every op has its shape function and traits, but only these have their kernels. See
# ops/kept.h. The library has no engines, so none of them may call one, or run an op that does.
set(structural_ops
  # Values.
  Const Placeholder PlaceholderV2 PlaceholderWithDefault Identity IdentityN NoOp StopGradient
  PreventGradient DebugGradientIdentity GuaranteeConst Snapshot Assert
  # Shapes.
  Shape ShapeN Size Rank Reshape ExpandDims Squeeze EnsureShape
  # Calls, branches and loops.
  PartitionedCall StatefulPartitionedCall If StatelessIf Case StatelessCase While StatelessWhile
  ToBool FakeParam Switch _SwitchN Merge Enter Exit NextIteration LoopCond ControlTrigger
  # Variables, with what a SavedModel needs to restore them.
  VarHandleOp ReadVariableOp AssignVariableOp VarIsInitializedOp VariableShape DisableCopyOnRead
  DestroyResourceOp Variable VariableV2 IsVariableInitialized Assign RefIdentity RefSwitch RefMerge
  RefEnter RefExit RefNextIteration RestoreV2)

set(structural_dir ${PROJECT_BINARY_DIR}/structural_ops)
opyard_write_kept_list(${structural_dir} "${structural_ops}" "")

opyard_add_objects(opyard_structural_objects ${op_sources})
add_dependencies(opyard_structural_objects opyard_op_tables)
target_include_directories(opyard_structural_objects PRIVATE ${structural_dir})
target_compile_definitions(opyard_structural_objects PRIVATE OPYARD_KEEPS_SOME_OPS)
# What is left is mostly shape functions, and this compiles them in less time and space.
target_compile_options(opyard_structural_objects PRIVATE $<${OPYARD_IS_RELEASE}:-Os>)
# Tools that read the commands would go through each file twice.
set_target_properties(opyard_structural_objects PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

opyard_add_objects(opyard_bare_devices_objects devices/bare/builtins.c)

set(own_objects opyard_structural_objects opyard_bare_devices_objects)
opyard_add_archive(opyard_graph graph opyard_graph opyard_graph_objects ${own_objects})

# Another project builds it only if it links it.
if(NOT PROJECT_IS_TOP_LEVEL OR OPYARD_SANITIZE)
  set_target_properties(opyard_graph ${own_objects} PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
