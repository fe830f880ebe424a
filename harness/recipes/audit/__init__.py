"""recipe=audit."""
