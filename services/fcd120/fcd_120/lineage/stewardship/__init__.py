"""Lets stewards add to the graph. That is audited, holds as of any date, and outlasts a rebuild."""
