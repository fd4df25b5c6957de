"""The records of a nested document are found in the same way in XML and in JSON."""
