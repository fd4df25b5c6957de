"""What a sender hands in, be it records or a request, and the limits that it must keep."""
