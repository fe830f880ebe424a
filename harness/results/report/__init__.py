"""report.html: one file that needs no network, with the finding first."""
