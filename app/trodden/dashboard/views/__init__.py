"""The pages of the dashboard itself."""
