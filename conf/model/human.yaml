# You, at the terminal.
_target_: harness.models.human.HumanModel
name: null  # with a name, your turns are stored: the same command goes on where you stopped
