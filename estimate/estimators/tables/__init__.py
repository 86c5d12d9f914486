"""The plug-in estimator for categorical variables: each term of a formula is a table of weighted counts."""
