target_compile_definitions(test_model_partitions PRIVATE TEST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
