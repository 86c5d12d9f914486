"""Effects whose confounder U is seen only through noisy, incomplete proxies.

The default fits a model of the proxies (`factors` or `classes`, as `choose` decides), and regresses the
outcome on each row's `posterior` of U (`calibrate`). The methods of Kallus, Mao and Udell (2018) factorize
the proxies (`completion`), and adjust for the singular vectors (`paper`). Arrays here hold the rows of the
data along their last axis.
"""
