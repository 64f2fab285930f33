"""Plots, and pages made of them."""
