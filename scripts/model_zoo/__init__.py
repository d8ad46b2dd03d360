"""The models that scripts/make-models exports, and the steps of exporting one."""
