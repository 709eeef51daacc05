"""Tables of features, and peak lists that are matched into one."""
