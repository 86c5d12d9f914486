"""The regressions that estimators lean on: cell means, GLM, GAM and a user's learner.

They share the interface of `base`, the columns of `basis` and the solver of `scoring`.
"""
