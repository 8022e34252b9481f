"""The rivals and the controls: one file a method, written as an outside plugin would be."""
