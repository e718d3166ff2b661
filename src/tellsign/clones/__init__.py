"""Is an app running a copy of a system prompt?"""
