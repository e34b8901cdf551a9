# Checked register allocation.
