"""The claims of Caruana and de Sa (1996), and a verdict on each."""
