"""The benchmark of the operators' commands and the console."""
