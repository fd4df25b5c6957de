"""FCD.Manager: the facade that admits, routes and delivers messages."""
