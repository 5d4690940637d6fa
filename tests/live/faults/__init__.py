"""The seeded fault run that docs/faults.md describes."""
