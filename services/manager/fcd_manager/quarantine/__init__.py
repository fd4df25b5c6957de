"""The quarantine shows the cases of quarantined records, and carries out what stewards decide."""
