"""What we are measured against. Each is a script that runs in a process of its own and prints one JSON object."""
