"""`python -m evals heads`: fitting the heads of `memory_service.language`.

`groups.py` says what a group is made from, `training.py` fits one and `held_out.py` measures it.
Each group has a module that gathers its examples, from model-written files under `data/`.
"""
