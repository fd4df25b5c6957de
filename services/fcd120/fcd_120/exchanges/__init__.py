"""The firewall's own traffic as lineage, and the way out to other backends."""
