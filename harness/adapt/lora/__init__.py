"""Teaching terms with a LoRA adapter, trained on sentences that use them."""
