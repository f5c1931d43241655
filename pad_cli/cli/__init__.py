"""The commands. This is the only package that prints or exits."""
