"""``frequencyct bench``: the product's speed, beside its alternatives."""
