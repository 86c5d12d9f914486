"""Estimates with one variable's missing values shifted by delta: row by row, or in the recovered law."""
