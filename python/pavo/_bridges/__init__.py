"""Processes that the `pavo` command starts to reach an SDK: a model's, Ray's, or that of MCP."""
