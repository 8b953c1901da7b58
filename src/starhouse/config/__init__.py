"""Read the dbt project's files, and parse the values of settings."""
