"""What the commands need of the system: files, limits on input, child processes and the terminal."""
