"""Which model wrote these replies?"""
