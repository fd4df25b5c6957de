"""These modules show the cases of quarantined records, and carry out what stewards decide."""
