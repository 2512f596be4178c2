"""The helper that runs Python plugins for Drover, on the ansible-core of the user."""
