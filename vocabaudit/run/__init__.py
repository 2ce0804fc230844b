"""Runs one command behind the proxy. `session.run_command` does all of it.

`models` asks the upstream what it serves, and `environment` points the command at the proxy. `child` runs the command
and waits for it, while the proxy writes to a `log_file`.
"""
