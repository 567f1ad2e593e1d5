"""Search by meaning. Only `models` and `vectors` import the libraries of `herdbook[semantic]`."""
