"""What users may set, each declared once."""
