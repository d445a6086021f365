"""The presentation of results, as text, as a page or in the formats of other tools. Nothing here analyses."""
