"""Stochastic gradient descent, compiled from the single step up to the stopping rule.

`epochs` is the loop. Each time round, `pacing` sizes the steps, `tables` lays the model out for
`sweep`, which takes them, and `tables` reads it back. `state` describes what they share.
"""
