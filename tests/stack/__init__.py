"""Throwaway servers on loopback, for `./run stack` and the tests. Needs only the standard library."""
