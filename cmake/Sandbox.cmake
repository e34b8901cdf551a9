# Sandboxes and their pager.
