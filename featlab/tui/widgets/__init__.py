"""The canvas that every panel draws on, and the bars around the panels."""
