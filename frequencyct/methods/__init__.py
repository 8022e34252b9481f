"""The methods that this project is named for or has made."""
