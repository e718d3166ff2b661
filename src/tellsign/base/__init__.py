"""What every package may use. None of it knows of apps, models or prompts."""
