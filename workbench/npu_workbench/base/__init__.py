"""What every package shares: errors, files, arrays, progress and wording."""
