"""`doctor` alone, at a terminal: it asks a few questions, and runs the verbs for the user."""
