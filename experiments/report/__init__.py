"""From stored results to scores, statistics, tables, figures and report.html."""
