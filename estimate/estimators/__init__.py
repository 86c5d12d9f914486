"""The ways to estimate a formula: tables, the one-step estimator, imputation and proxies; and its bounds."""
