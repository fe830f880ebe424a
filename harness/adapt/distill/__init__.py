"""Context distillation: the model with a meaning in its prompt teaches the same model without it."""
