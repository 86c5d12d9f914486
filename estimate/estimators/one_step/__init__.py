"""The one-step estimator: a formula compiled to regressions and weights, and made doubly robust.

`compiler` turns a formula into `functions` of regressions. `fits` fits those and evaluates the functions,
which gives the plug-in estimate. `representer` gives the weights of the correction that removes its bias.
"""
