"""How sure a fit is: standard errors, intervals, influence, and Firth's correction.

`basis` gives orthonormal coordinates, in which `estimate` finds the coefficients' covariance with
the help of `sandwich`; `summary` and `statistics` report it. `distributions` and `intervals` need
NumPy alone, so that a saved model can use them; for that reason nothing is imported here.
"""
