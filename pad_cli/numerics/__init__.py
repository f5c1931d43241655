"""The compiled loops, and the means to run them over signals of any length."""
