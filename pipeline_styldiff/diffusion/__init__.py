"""The paper's equations and noise, as plain functions."""
