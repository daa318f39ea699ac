"""The Expand of CANN's pypto: a broadcast computed view by view, each view in tiles."""
