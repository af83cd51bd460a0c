"""Watches the sockets of a node's pods through /proc. That takes `hostPID`, but neither root nor a capability.

Of another process, only `cgroup`, `stat` and `net/` are opened. Never open its `cmdline`, `environ` or `root`: they
hold secrets, and the first is readable by anyone.
"""
