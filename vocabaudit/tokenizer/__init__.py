"""From a MODEL, as the user names it, to its profile. Start reading at load.py."""
