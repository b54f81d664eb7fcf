"""Reading what people wrote: text in any usual encoding, and YAML whose values know their place."""
