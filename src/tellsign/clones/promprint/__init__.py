"""PROMPRINT (Lee, Lv and Lee): a system prompt's fingerprint is pairs of a query and a first token."""
