"""What only Atlas's maintainers need: importing its records, and its ready configuration."""
