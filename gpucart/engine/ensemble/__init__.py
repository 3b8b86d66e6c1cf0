"""The inner loops that forests and boosting need beside growth, once for each engine.

`base` says what they do, and `reference` defines their bits.
"""
