"""Child processes that run jobs, and never outlive their parent."""
