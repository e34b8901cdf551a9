"""`pavo bench sandbox`: the memory that the pager saves, and the time that it costs."""
