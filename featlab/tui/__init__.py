"""The terminal explorer. `launch.run_explorer` starts it, and docs/explorer.md maps the code."""
