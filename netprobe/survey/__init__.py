"""The one-shot survey behind `netprobe map` and `netprobe why`."""
