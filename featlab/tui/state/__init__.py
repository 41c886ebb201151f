"""The explorer's state and the rules that change it. Nothing here imports Textual."""
