"""What is on disk: the plans of studies, and the scans, images and records that they name."""
