"""The commands of the command line, with one file or folder for each."""
