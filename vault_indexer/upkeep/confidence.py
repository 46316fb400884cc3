"""How sure a step is. The numbers rank proposals; they are not probabilities."""

# From SURE up, a suggestion is applied. Below, it is proposed.
SURE, LIKELY, ADVISED, POSSIBLE = 0.9, 0.7, 0.5, 0.4
