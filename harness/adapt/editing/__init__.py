"""Knowledge editing: ROME and MEMIT. docs/remedies.md gives the mathematics."""
