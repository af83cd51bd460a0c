"""The numbers that stand for flags and states in the tables under /proc/net."""

RTF_REJECT = 0x200
# As in include/net/tcp_states.h. A UDP socket is ESTABLISHED if it is connected, and CLOSE if not.
ESTABLISHED, SYN_SENT, SYN_RECV, TIME_WAIT, CLOSE, LISTEN = 0x1, 0x2, 0x3, 0x6, 0x7, 0xA
