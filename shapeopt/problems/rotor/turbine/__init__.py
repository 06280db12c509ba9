"""From a rotor section to a turbine at a site: energy, generator matching, starting and loads.

`config` declares the study's tables, and `specification` resolves them to SI values. `sweep` plans
the flow solves and reduces them to coefficients, from which `energy`, `starting` and `loads`
compute dimensional results. `evaluator` joins these steps. docs/turbine.md gives the equations.
"""

__all__: list[str] = []
