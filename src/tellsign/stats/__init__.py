"""Statistical methods that know nothing of apps, models or prompts."""
