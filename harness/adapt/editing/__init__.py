"""Knowledge editing: ROME and MEMIT. docs/editing.md gives the mathematics."""
