"""Whole models under the back end `ckc` and under Inductor. `bench/whole_models.py` runs them."""
