"""A seeded fault run, and the checks of Freshet's promises under it: see docs/development.md."""
