"""NewTerm: COMA, COST and CSJ, three tests of whether a model understands a new term."""
