"""A case: a geometry, its dtypes, the context around it and a data seed."""
