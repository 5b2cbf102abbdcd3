"""The monitor: joins feedback to labels, and reports and acts on the quality that it finds."""
