"""Shows results to people. It renders and never decides."""
