"""Cases, and what stewards decide about them."""
