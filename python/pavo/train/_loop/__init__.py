"""`pavo train`: asynchronous GRPO on Ray. See docs/training.md."""
