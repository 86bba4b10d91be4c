"""The Compare page of the Review workspace."""
