"""A repository as the commands see it. `kinds.py` tells what each file is to its project."""
