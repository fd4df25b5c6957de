"""A golden feed brings a set's golden records to a receiver, as messages of an ordinary feed."""
