"""`pavo bench SUITE`: the operators of `pavo.ops` against their fastest peers."""
