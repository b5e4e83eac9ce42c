"""What both sides know of BFCL: the bundle that travels, and how answers are marked and scored."""
