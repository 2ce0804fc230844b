"""The proxy between an agent and its model server, the upstream.

`proxy.py` takes a request through the stages, and its reply back. They are `history.py`, `repair.py`, `signs.py`, and
the shield, which is `shield.py` on the way out and `decoding.py` on the way back. `server.py` puts that on a port.
"""
