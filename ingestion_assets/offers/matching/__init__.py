"""Which products are the same article: the rules, and keeping their result stored."""
