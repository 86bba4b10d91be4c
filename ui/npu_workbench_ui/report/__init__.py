"""The Review workspace, and the drawing of reports."""
