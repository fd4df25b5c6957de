"""What stewards add to the graph. It is audited, holds as of any date, and outlasts a rebuild."""
