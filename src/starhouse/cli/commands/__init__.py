"""One module for each command. Its docstring is the help, and its `run_command` is decorated with `define_command`."""
