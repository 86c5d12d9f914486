"""Joins the reasoner's plans to data, and returns plain results: estimates, checks, sensitivity, reports."""
