"""What stewards add to the graph is audited, holds as of any date, and outlasts a rebuild."""
