"""A graph against data: the patterns of gaps, positivity, and tests of the independences that it implies."""
